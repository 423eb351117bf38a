import { Command, type Option, type ParseOptionsResult } from 'commander';
import { UsageError } from '../../model/errors.js';

const RELEASE =
  'Once a deletion is stuck, --release-finalizer NAME removes one finalizer, and "release --pod-uid UID" force-deletes one pod.';
const GRACE =
  'Every pod gets its own grace period. "release --pod-uid UID" force-deletes one that is stuck on a lost node.';

/** kubectl's flags that would skip cleanup, with what to use in their place. */
const INSTEAD: Partial<Record<string, string>> = {
  '--force': `--yes skips the question. ${RELEASE}`,
  'replace --force': 'It deletes and recreates without it, wherever an immutable field changes.',
  '--now': GRACE,
  '--grace-period': GRACE,
  '--cascade':
    'What a target owns always goes with it, and is waited for. To keep that, use "replace --cascade=orphan" or "kubectl delete --cascade=orphan".',
};

export function optionsUnder(command: Command): Option[] {
  return [...command.options, ...command.commands.flatMap(optionsUnder)];
}

export function findOption(options: readonly Option[], flag: string): Option | undefined {
  return options.find(({ long, short }) => flag === long || flag === short);
}

/** The option whose value is the word after this one. Short flags may be run together, as in `-yn shop`. */
export function awaitingValue(options: readonly Option[], word: string): Option | undefined {
  const flags = /^-\w{2,}$/.test(word) ? (word.match(/\w/g) ?? []).map((letter) => `-${letter}`) : [word];
  const first = flags.findIndex((flag) => findOption(options, flag)?.required);
  return first === flags.length - 1 ? findOption(options, flags[first] ?? '') : undefined;
}

/** Where the flags and the other words are. A flag's value is in neither list. */
export function scan(options: readonly Option[], words: readonly string[]): { flags: number[]; operands: number[] } {
  const flags: number[] = [];
  const operands: number[] = [];
  let ended = false;
  for (let at = 0; at < words.length; at++) {
    const word = words[at] ?? '';
    if (ended || !/^-./.test(word)) operands.push(at);
    else if (word === '--') ended = true;
    else flags.push(awaitingValue(options, word) ? at++ : at);
  }
  return { flags, operands };
}

/** The command that a line names, wherever its flags stand, and the line without that name. */
export function findCommand(
  program: Command,
  words: readonly string[],
): { command: Command; path: string[]; rest: string[] } {
  let command = program;
  const taken: number[] = [];
  for (const at of scan(optionsUnder(program), words).operands) {
    const next = command.commands.find((one) => one.name() === words[at]);
    if (!next) break;
    command = next;
    taken.push(at);
  }
  return {
    command,
    path: words.filter((_, at) => taken.includes(at)),
    rest: words.filter((_, at) => !taken.includes(at)),
  };
}

function spellOut(command: Command, word: string, next = ''): string {
  const [flag = ''] = word.split('=');
  const option = findOption(command.options, flag);
  const advice = INSTEAD[`${command.name()} ${flag}`] ?? INSTEAD[flag];
  if (!option && advice) throw new UsageError(`${command.name()} has no ${flag}. ${advice}`);
  // After an unset shell variable, a dry run must not turn into a deletion.
  if (next.startsWith('--dry-run') && awaitingValue(command.options, word))
    throw new UsageError(`${word} needs a value, and is followed by ${next}.`);
  if (!option?.optional || word !== flag) return word;
  // kubectl would take the word for one more name to delete.
  if (['true', 'false', ...(option.argChoices ?? [])].includes(next))
    throw new UsageError(
      `"${flag} ${next}" could be a value or a name. Write a value after "=", as in ${option.flags}.`,
    );
  return `${flag}=${String(option.presetArg)}`;
}

/** Reads a line as kubectl does: flags may come before the verb, and an optional value only ever follows "=". */
export class Program extends Command {
  override parseOptions(words: string[]): ParseOptionsResult {
    const { command, path, rest } = findCommand(this, words);
    if (command === this) {
      // A misspelt verb is the better thing to report, also after a flag.
      const [verb = 0] = scan(optionsUnder(this), words).operands;
      return super.parseOptions([...words.slice(verb), ...words.slice(0, verb)]);
    }
    for (const at of scan(command.options, rest).flags) rest[at] = spellOut(command, rest[at] ?? '', rest[at + 1]);
    return super.parseOptions([...path, ...rest]);
  }
}
