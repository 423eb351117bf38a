import type { Blocker } from '../../../model/diagnosis/blockers.js';
import type { RootCause } from '../../../model/diagnosis/root-causes.js';
import type { Unverified } from '../../../model/kubernetes/failures.js';
import { describe } from '../../../model/kubernetes/objects.js';
import type { Refusal } from '../../../model/plan/guards.js';
import { listSome, plural } from '../../../model/text/text.js';
import { asInvoked, indent } from '../output.js';

const MOST_IN_FULL = 3;

export function describeCommands({ next, risks }: Pick<Blocker, 'next' | 'risks'>): string[] {
  // A risk is a shell comment, so that copying a line too many runs no words from the cluster.
  const steps = next
    .map(asInvoked)
    .flatMap((command, index) =>
      risks[index] === risks[index - 1] ? [command] : [`# ${risks[index] ?? ''}`, command],
    );
  return steps.length === 0 ? [] : ['Next, safest first:', ...indent(steps)];
}

export function describeBlocker(blocker: Blocker): string[] {
  const { cause, message, evidence } = blocker;
  return [`${cause}: ${message}`, ...indent([...evidence.map((line) => `- ${line}`), ...describeCommands(blocker)])];
}

export function nameBlocker({ cause, object, finalizer }: Blocker): string {
  return `${cause}: ${describe(object)}${finalizer ? ` (${finalizer})` : ''}`;
}

/** The first few in full, and the others a line each. */
export function describeBlockers(blockers: readonly Blocker[], more: number): string[] {
  const others = blockers.slice(MOST_IN_FULL).map((blocker) => `${nameBlocker(blocker)}, UID ${blocker.object.uid}`);
  return [
    ...blockers.slice(0, MOST_IN_FULL).flatMap((blocker) => ['', ...describeBlocker(blocker)]),
    ...(others.length > 0 ? ['', ...others] : []),
    ...(more > 0 ? [`and ${plural(more, 'more blocker')}`] : []),
  ];
}

function describeCause(root: RootCause): string[] {
  const { cause, message, evidence, objects, namespaces, holdsUp } = root;
  const subjects = new Set(objects.map(({ uid }) => uid));
  const others = holdsUp.filter(({ uid }) => !subjects.has(uid));
  const namesThemAll = namespaces.every((name) => others.some((one) => one.kind === 'Namespace' && one.name === name));
  return [
    '',
    `${cause}: ${message}`,
    ...indent([
      ...evidence.map((line) => `- ${line}`),
      ...(objects.length > 1 ? [`The same for ${listSome(objects.slice(1).map(describe), 10)}`] : []),
      ...(others.length > 0 ? [`Holds up ${listSome(others.map(describe), 10)}`] : []),
      ...(namespaces.length > 1 && !(namesThemAll && others.length <= 10)
        ? [`In ${plural(namespaces.length, 'namespace')}: ${listSome(namespaces, 20)}`]
        : []),
      ...describeCommands(root),
    ]),
  ];
}

export function describeExplanation(
  causes: readonly RootCause[],
  notes: readonly string[],
  unverified: readonly Unverified[],
): string[] {
  const nothing = unverified.length > 0 ? 'No blocker was found in what could be read.' : 'No blocker was found.';
  return [
    causes.length > 0 ? `blocked: ${plural(causes.length, 'root cause')}` : nothing,
    ...causes.flatMap(describeCause),
    ...section('Notes', notes),
    ...describeUnverified(unverified),
  ];
}

export function describeRefusals(title: string, refusals: readonly Refusal[]): string[] {
  const sentences = refusals.map(({ message }) => `${message}.`);
  return section(title, sentences);
}

export function describeUnverified(entries: readonly Unverified[]): string[] {
  return section(
    'Not verified',
    entries.map(({ what, why }) => `${what}: ${why}`),
  );
}

export function section(title: string, lines: readonly string[], most = 20): string[] {
  const hidden = lines.length > most ? [`and ${lines.length - most} more (-o json lists them)`] : [];
  return lines.length === 0 ? [] : ['', `${title}:`, ...indent([...lines.slice(0, most), ...hidden])];
}
