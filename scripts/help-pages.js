/** The words of every command under `command`, each with what its `--help` prints. */
export function helpPages(command, words = []) {
  let text = '';
  command.configureOutput({ writeOut: (part) => (text += part) }).outputHelp();
  return [[words, text], ...command.commands.flatMap((child) => helpPages(child, [...words, child.name()]))];
}
