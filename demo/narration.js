import { styleText } from 'node:util';

const styled = (style, text) => (process.stdout.isTTY && !process.env.NO_COLOR ? styleText(style, text) : text);

export const heading = (text) => console.log(`\n${styled('bold', `== ${text}`)}\n`);

export const note = (...lines) => console.log(lines.join('\n'));

/** Something that the demo does while a command is running. */
export const aside = (text) => console.log(styled('yellow', `>> ${text}`));

/** Prints a command line, and returns the options that make the lab print its output. */
export function shown(program, args) {
  console.log(styled('cyan', `\n$ ${program} ${args.join(' ')}`));
  return { onLine: (line) => console.log(`  ${line}`.trimEnd()) };
}
