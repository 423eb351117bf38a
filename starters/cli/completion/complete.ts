import { homedir } from 'node:os';
import type { Command, Option } from 'commander';
import { uniqueBy } from '../../../model/collections.js';
import { shellWord } from '../../../model/text/text.js';
import { awaitingValue, findCommand, findOption, optionsUnder, scan } from '../command-line.js';
import type { Offer, Typed } from './lookups.js';

/** The last line of an answer, in the protocol that kubectl expects of a plugin. */
const DIRECTIVES = { files: ':0', words: ':4', unfinished: ':6' };
const FILE_VALUE = /[<[](file|source|directory)/;

type Offers = Offer[] | 'files';

/** Most completions need no client, and loading one takes longer than all the rest. */
const lookups = (): Promise<typeof import('./lookups.js')> => import('./lookups.js');

function plain(values: readonly string[]): Offer[] {
  return values.map((value) => ({ value }));
}

/** The flags' values as they were typed. Commander would give up on a line that is not finished. */
function readFlags(options: readonly Option[], words: readonly string[]): Typed['flags'] {
  const flags: Record<string, unknown> = {};
  for (const at of scan(options, words).flags) {
    const word = words[at] ?? '';
    const [, flag = word, attached] = /^(--[^=]+|-\w)=?(.+)?$/.exec(word) ?? [];
    const awaiting = awaitingValue(options, word);
    const option = awaiting ?? findOption(options, flag);
    if (!option) continue;
    const value = (awaiting ? words[at + 1] : attached)?.replace(/^~(?=\/)/, homedir());
    const name = option.attributeName();
    flags[name] = option.required ? (option.parseArg?.(value ?? '', flags[name]) ?? value) : true;
  }
  return flags;
}

async function valuesOf(option: Option, typed: () => Typed): Promise<Offers> {
  if (option.argChoices) return plain(option.argChoices);
  if (FILE_VALUE.test(option.flags)) return 'files';
  switch (option.long) {
    case '--namespace':
    case '--except':
      return (await lookups()).namespaces(typed());
    case '--context':
      return (await lookups()).contexts(typed());
    case '--kinds':
      return (await lookups()).kinds(typed());
    case '--why':
      return (await lookups()).targets({ ...typed(), operands: [] });
    default:
      return [];
  }
}

async function operandsOf(command: Command, typed: Typed): Promise<Offers> {
  if (command.commands.length > 0)
    return command.commands.map((one) => ({ value: one.name(), about: one.description() }));
  const all = command.registeredArguments;
  const argument = all[typed.operands.length] ?? all.find(({ variadic }) => variadic);
  if (argument?.argChoices) return plain(argument.argChoices);
  if (argument?.name() === 'target') return (await lookups()).targets(typed);
  if (argument?.name() === 'teardown') return (await import('./teardowns.js')).teardowns(typed);
  return argument && FILE_VALUE.test(`<${argument.name()}`) ? 'files' : [];
}

async function findOffers(program: Command, before: readonly string[], word: string): Promise<Offers> {
  const { command, rest } = findCommand(program, before);
  const options = optionsUnder(command);
  const { flags, operands } = scan(options, rest);
  const typed = (text: string, given = rest): Typed => ({
    word: text,
    operands: operands.map((at) => rest[at] ?? ''),
    flags: readFlags(options, given),
  });

  const awaiting = flags.includes(rest.length - 1) && awaitingValue(options, rest.at(-1) ?? '');
  if (awaiting) return valuesOf(awaiting, () => typed(word, rest.slice(0, -1)));
  const [, flag = '', text = ''] = /^(-[^=]+)=(.*)$/.exec(word) ?? [];
  const attached = findOption(options, flag);
  if (attached) {
    const offers = await valuesOf(attached, () => typed(text));
    return offers === 'files' ? offers : offers.map((offer) => ({ ...offer, value: `${flag}=${offer.value}` }));
  }
  if (word.startsWith('-')) {
    const shown = [...command.createHelp().visibleOptions(command), ...options.filter(({ hidden }) => !hidden)];
    return shown.flatMap(({ long, description }) => (long ? [{ value: long, about: description }] : []));
  }
  // A name such as "--yes" would act as a flag.
  const offers = await operandsOf(command, typed(word));
  return offers === 'files' ? offers : offers.filter(({ value }) => !value.startsWith('-'));
}

/** What the last of `words` could become, a line for each. It never fails: a shell has nowhere to show an error. */
export async function complete(program: Command, words: readonly string[]): Promise<string[]> {
  const word = words.at(-1) ?? '';
  const offers = await findOffers(program, words.slice(0, -1), word).catch(() => []);
  if (offers === 'files') return [DIRECTIVES.files];
  // kubectl's scripts evaluate the line, so a name that would need quotes is not offered.
  const fitting = uniqueBy(offers, ({ value }) => value).filter(
    ({ value }) => value.startsWith(word) && shellWord(value) === value && !value.startsWith(':'),
  );
  const isUnfinished = fitting.length > 0 && fitting.every(({ value }) => value.endsWith('/'));
  return [
    ...fitting.map(({ value, about }) => (about ? `${value}\t${about.replace(/[^\w .,:/=-]/g, '')}` : value)),
    isUnfinished ? DIRECTIVES.unfinished : DIRECTIVES.words,
  ];
}
