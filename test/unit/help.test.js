import { execFileSync } from 'node:child_process';
import { createProgram } from '../../dist/starters/cli/program.js';
import { commandsOf, examplesOf, wordsOf } from '../../scripts/references/commands.js';

const commands = commandsOf(createProgram(() => {})).map((command) => [wordsOf(command), examplesOf(command)]);

/** The words that a shell would pass on. A redirection is the shell's own business. */
function shellWords(line) {
  const script = `printf '%s\\n' ${line.replace(/ > \S+$/, '')}`;
  return execFileSync('sh', ['-fc', script], { encoding: 'utf8' }).trimEnd().split('\n');
}

/** The command that the line would run. It throws where the real program would print a usage error. */
function parse(line) {
  const program = createProgram(() => {});
  let reached;
  for (const command of commandsOf(program)) {
    command.configureOutput({ writeErr() {} });
    if (command.commands.length === 0) command.action(() => void (reached = wordsOf(command)));
  }
  program.parse(shellWords(line).slice(1), { from: 'user' });
  return reached;
}

test.each(commands)('"%s --help" has examples, and each is a valid use of that command', (words, examples) => {
  expect(examples).not.toEqual([]);
  for (const example of examples) expect(`${parse(example)} `).toMatch(new RegExp(`^${words} `));
});

test.each([
  ['teardown delete namespace/shop --force', /has no --force/],
  ['teardown skip ID', /required option/],
  ['teardown status', /missing required argument/],
])('"%s" would not pass as an example', (line, error) => {
  expect(() => parse(line)).toThrow(error);
});
