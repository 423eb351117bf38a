import type { Command } from 'commander';

let verbose = false;

export function isVerbose(): boolean {
  return verbose;
}

/** The views read the setting, so no command has to pass it on. */
export function addVerboseFlag(command: Command, help = 'show all evidence and every command'): Command {
  return command.option('-v, --verbose', help).on('option:verbose', () => (verbose = true));
}
