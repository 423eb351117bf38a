/** What is left of Markdown without its fenced blocks and code spans: all that a renderer would interpret. */
export function outsideCode(markdown) {
  return markdown.replace(/^(`{3,})\n[^]*?\n {0,3}\1`* *$/gm, '').replace(/(?<![`\\])(`+)(?!`).*?(?<!`)\1(?!`)/g, '');
}
