/** What a command's `--help` prints. */
export function helpOf(command) {
  let text = '';
  command.configureOutput({ writeOut: (part) => (text += part) }).outputHelp();
  return text;
}

/** The words of every command under `command`, each with its help. */
export function helpPages(command, words = []) {
  return [[words, helpOf(command)], ...command.commands.flatMap((child) => helpPages(child, [...words, child.name()]))];
}
