export const code = (text) => `\`${text}\``;

/** Help texts and descriptions are plain text, in which these characters mean themselves. */
export const plain = (text) => text.replace(/[\\*<[`]/g, '\\$&');

export function link(heading, text = heading) {
  const anchor = heading.toLowerCase().replace(/[^\w -]/g, '');
  return `[${text}](#${anchor.replaceAll(' ', '-')})`;
}

export function table(head, rows) {
  const line = (cells) => `| ${cells.map((cell) => cell.replaceAll('|', '\\|')).join(' | ')} |`;
  return rows.length === 0 ? '' : [head, head.map(() => '---'), ...rows].map(line).join('\n');
}

export const paragraphs = (...parts) => parts.flat().filter(Boolean).join('\n\n');
