export const count = (number) => number.toLocaleString('en');

/** A time of ours beside another's. The target is for the ratio of the two. */
export function compared(work, ours, [name, theirs], { floor, atMost, under } = {}) {
  const ratio = ours / theirs;
  const row = { work, unit: 's', ours, against: { name, value: theirs }, floor, ratio };
  return { ...row, ...judged(ratio, { atMost, under }) };
}

/** A size of ours. The target is for the size itself. */
export function limited(work, ours, unit, limits) {
  return { work, unit, ours, ...judged(ours, limits, unit) };
}

function judged(value, { atMost, under }, unit) {
  if (atMost === undefined && under === undefined) return {};
  const target = [under === undefined ? 'at most' : 'under', count(atMost ?? under), unit].filter(Boolean).join(' ');
  return { target, met: under === undefined ? value <= atMost : value < under };
}

function figure(value, unit) {
  if (value === undefined) return '';
  return `${unit === 's' ? value.toFixed(value < 10 ? 2 : 1) : count(Math.round(value))} ${unit}`;
}

function cellsOf({ work, unit, ours, against, floor, ratio, target = '', met }) {
  const other = against ? `${against.name}: ${figure(against.value, unit)}` : '';
  const verdict = met === undefined ? '' : met ? 'met' : 'MISSED';
  return [work, figure(ours, unit), other, figure(floor, unit), ratio?.toFixed(2) ?? '', target, verdict];
}

/** Markdown, aligned so that it reads in a terminal too. */
export function toTable(rows) {
  const head = ['Work', 'teardown', 'Against', 'Floor', 'Ratio', 'Target', 'Result'];
  const body = rows.map(cellsOf);
  const widths = head.map((_, column) => Math.max(...[head, ...body].map((cells) => cells[column].length)));
  return [head, widths.map((width) => '-'.repeat(width)), ...body]
    .map((cells) => `| ${cells.map((cell, column) => cell.padEnd(widths[column])).join(' | ')} |`)
    .join('\n');
}
