import { groupBy, unique } from '../../../model/collections.js';
import { isSkippable, READ_ONLY, type Blocker } from '../../../model/diagnosis/blockers.js';
import type { RootCause } from '../../../model/diagnosis/root-causes.js';
import { isPlainSignal } from '../../../model/execution/local-mode.js';
import { describe } from '../../../model/kubernetes/objects.js';
import { clip, listSome, plural, printable } from '../../../model/text/text.js';
import { asInvoked, indent, table } from '../output.js';
import { isVerbose } from '../verbosity.js';

const MOST_EXPLAINED = 5;
const MOST_EVIDENCE = 3;
const MOST_NAMED = 10;
const USUAL_COLUMNS = 120;
const NARROW = 100;
const NARROWEST_WHY = 16;

/** A report lists blockers without their roots. Those that say the same of different objects share one. */
function causesOf(blockers: readonly Blocker[]): RootCause[] {
  const groups = groupBy(blockers, ({ cause, finalizer, message, object }) =>
    JSON.stringify([cause, finalizer, message.replaceAll(describe(object), '')]),
  );
  return [...groups.values()].map((group) => ({
    ...group[0],
    objects: group.map(({ object }) => object),
    namespaces: unique(group.flatMap(({ namespaces }) => namespaces)).sort(),
    holdsUp: [],
  }));
}

function whyOf({ finalizer, controller, message, objects }: RootCause): string {
  if (finalizer && controller) return `controller ${controller.state}: ${finalizer}`;
  const subject = objects.map((object) => `${describe(object)} `).find((start) => message.startsWith(start));
  // Of the first sentence, what follows a colon is the reason.
  return message
    .slice(subject?.length)
    .replace(/\.( .*|$)/s, '')
    .replace(/^.*?: /, '');
}

function someOf(names: readonly string[], width: number): string {
  return `${clip(printable(names[0] ?? '-'), width)}${names.length > 1 ? ` +${names.length - 1}` : ''}`;
}

/** One line for each root cause, however narrow the terminal: the last column gets the room that is left. */
function tabulateCauses(causes: readonly RootCause[]): string[] {
  const columns = (process.stdout.isTTY && process.stdout.columns) || USUAL_COLUMNS;
  const rows = causes.map(({ cause, objects, namespaces }) => [
    cause,
    someOf(objects.filter((object) => isSkippable({ object })).map(describe), Math.floor(columns * 0.35)),
    someOf(namespaces, Math.floor(columns * 0.2)),
  ]);
  // On a narrow terminal the reason matters more than what is held up.
  const lines = table(
    [['CAUSE', 'OBJECTS', 'HOLDS UP'], ...rows].map((row) => (columns < NARROW ? row.slice(0, 2) : row)),
  );
  const room = columns - Math.max(...lines.map(({ length }) => length)) - 2;
  if (room < NARROWEST_WHY) return lines;
  const whys = ['WHY', ...causes.map((cause) => clip(printable(whyOf(cause)), room))];
  return table(lines.map((line, index) => [line, whys[index] ?? '']));
}

type Commands = Pick<Blocker, 'next' | 'risks'>;

function listCommands(title: string, { next, risks }: Commands): string[] {
  // A risk is a shell comment, so that copying a line too many runs no words from the cluster.
  const steps = next
    .map(asInvoked)
    .flatMap((command, index) =>
      risks[index] === risks[index - 1] ? [command] : [`# ${risks[index] ?? ''}`, command],
    );
  return steps.length === 0 ? [] : [title, ...indent(steps)];
}

function only({ next, risks }: Commands, keeps: (command: string, index: number) => boolean): Commands {
  const kept = (_: string, index: number): boolean => keeps(next[index] ?? '', index);
  return { next: next.filter(kept), risks: risks.filter(kept) };
}

function describeReach({ objects, namespaces, holdsUp }: RootCause): string[] {
  const subjects = new Set(objects.map(({ uid }) => uid));
  const others = holdsUp.filter(({ uid }) => !subjects.has(uid));
  const named = others.slice(0, MOST_NAMED).flatMap(({ kind, name }) => (kind === 'Namespace' ? name : []));
  return [
    ...(objects.length > 1 ? [`The same for ${listSome(objects.slice(1).map(describe), MOST_NAMED)}`] : []),
    ...(others.length > 0 ? [`Holds up ${listSome(others.map(describe), MOST_NAMED)}`] : []),
    ...(namespaces.length > 1 && !namespaces.every((name) => named.includes(name))
      ? [`In ${plural(namespaces.length, 'namespace')}: ${listSome(namespaces, 2 * MOST_NAMED)}`]
      : []),
  ];
}

function describeCause({ cause, message, evidence }: RootCause, more: string[] = []): string[] {
  return ['', `${cause}: ${message}`, ...indent([...evidence.map((line) => `- ${line}`), ...more])];
}

/** A lone cause has room for its other ways out. */
function describeLone(root: RootCause): string[] {
  const others = only(root, (command, index) => index > 0 && !isPlainSignal(command));
  const isPartial = root.objects.length > 1 && others.next.some((command) => / --(pod-)?uid /.test(command));
  return [
    ...describeCause(root, [...describeReach(root), ...listCommands('Then, safest first:', others)]),
    ...(isPartial
      ? ['', 'A UID names one object. Add -v for the commands of the others, or leave --uid out to reach them all.']
      : []),
  ];
}

function describeSeveral(causes: readonly RootCause[]): string[] {
  return [
    ...causes
      .slice(0, MOST_EXPLAINED)
      .flatMap((root) => describeCause({ ...root, evidence: root.evidence.slice(0, MOST_EVIDENCE) })),
    '',
    'Add -v for all the evidence, and the ways out of each cause.',
  ];
}

function describeInFull(root: RootCause): string[] {
  return describeCause(root, [...describeReach(root), ...listCommands('Next, safest first:', root)]);
}

/** The table and the safest command, and then the evidence. With -v, that is each of `inFull` with all its commands. */
export function describeCauses(causes: readonly RootCause[], inFull = causes): string[] {
  const [first, second] = causes;
  if (!first) return [];
  const harmless = causes.find(({ risks }) => risks[0]?.startsWith(READ_ONLY)) ?? first;
  const safest = listCommands(
    'Safest command:',
    only(harmless, (_, index) => index === 0),
  );
  return [
    '',
    ...tabulateCauses(causes),
    ...(safest.length > 0 ? ['', ...safest] : []),
    ...(isVerbose() ? inFull.flatMap(describeInFull) : second ? describeSeveral(causes) : describeLone(first)),
  ];
}

/** `tableOnly`: the evidence is on the screen already. */
export function describeBlockers(blockers: readonly Blocker[], more: number, tableOnly = false): string[] {
  if (blockers.length === 0) return [];
  const causes = causesOf(blockers);
  // A decision names one UID, so each blocker has commands of its own.
  const each = blockers.flatMap((blocker) => causesOf([blocker]));
  return [
    ...(tableOnly ? ['', ...tabulateCauses(causes)] : describeCauses(causes, each)),
    ...(more > 0 ? ['', `The report leaves out ${plural(more, 'more blocker')}.`] : []),
  ];
}
