import type { RootCause } from '../../../model/diagnosis/root-causes.js';
import { describe } from '../../../model/kubernetes/objects.js';
import type { Unverified } from '../../../model/kubernetes/read-failures.js';
import { listSome, plural } from '../../../model/text/text.js';
import { indent } from '../output.js';
import { describeCommands, describeUnverified, section } from './blockers.js';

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
