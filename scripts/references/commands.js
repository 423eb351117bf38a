import { code, link, paragraphs, plain, table } from './markdown.js';

const SHARED_GROUP = 'Connection:';

export const commandsOf = (command) => [command, ...command.commands.flatMap(commandsOf)];
export const wordsOf = (command) => (command.parent ? `${wordsOf(command.parent)} ${command.name()}` : command.name());

/** The examples as `--help` prints them. */
export function examplesOf(command) {
  let help = '';
  command.configureOutput({ writeOut: (part) => (help += part) }).outputHelp();
  const [, examples = ''] = help.split('\nExamples:\n');
  return examples.match(/\S.*/g) ?? [];
}

const isShared = (option) => option.helpGroupHeading === SHARED_GROUP;

function rowOf(command, option) {
  const meaning = plain(command.createHelp().optionDescription(option));
  return [code(option.flags), option.mandatory ? `${meaning} (required)` : meaning];
}

function describeCommand(command) {
  const shared = command.options.filter(isShared).map(({ long }) => code(long));
  const rows = [
    ...command.registeredArguments.map((argument) => [code(argument.name()), plain(argument.description)]),
    ...command.options.filter((option) => !isShared(option)).map((option) => rowOf(command, option)),
  ];
  return paragraphs(
    `## ${wordsOf(command)}`,
    plain(command.description()),
    ['```sh', ...examplesOf(command), '```'].join('\n'),
    `Usage: ${code(command.createHelp().commandUsage(command))}`,
    table(['Argument or flag', 'Meaning'], rows),
    shared.length > 0 && `${link('Connection flags')}: ${shared.join(', ')}.`,
  );
}

export function commandReference(program) {
  const commands = commandsOf(program).filter((command) => command.commands.length === 0);
  const shared = commands.flatMap((command) => command.options.filter(isShared).map((one) => rowOf(command, one)));
  const overview = commands.map((command) => [
    link(wordsOf(command), code(wordsOf(command).replace(/^\S+ /, ''))),
    plain(command.description()),
  ]);
  return paragraphs(
    '# Commands',
    '`npm run docs` generates this page from the program. `teardown COMMAND --help` prints the same, and every command also runs as `kubectl teardown COMMAND`. [Deleting](deleting.md) has the outcomes and exit codes.',
    table(['Command', 'Does'], overview),
    commands.map(describeCommand),
    '## Connection flags',
    table(['Flag', 'Meaning'], [...new Map(shared.map((row) => [row.join(), row])).values()]),
  );
}
