import { groupBy, uniqueBy, uniqueByUid } from '../collections.js';
import { isNamespace } from '../kubernetes/kinds.js';
import { refOf, type LiveObject, type ObjectRef, type ObjectIdentity } from '../kubernetes/objects.js';
import type { Blocker, Finding } from './blockers.js';
import { forceRemedies, namespacesHeldUp, renderRemedies, toBlocker, type Audience } from './remedies.js';

/** Findings that one repair would clear. Its commands cover all of them. */
export interface RootCause extends Pick<
  Blocker,
  'cause' | 'finalizer' | 'message' | 'evidence' | 'controller' | 'next' | 'risks' | 'namespaces'
> {
  objects: ObjectRef[];
  holdsUp: ObjectRef[];
}

const MOST_NAMED = 10;

function isDyingNamespace(object: ObjectIdentity & Pick<LiveObject, 'deletedAt'>): boolean {
  return isNamespace(object) && object.deletedAt !== undefined;
}

/**
 * What one command has to name to cover a group. Past a few objects, a namespace stands for its contents:
 * but only one that is already being deleted, and in which no other cause involves the same finalizer.
 */
function targetsOf(group: readonly Finding[], all: readonly Finding[]): ObjectIdentity[] {
  const [first] = group;
  if (group.length <= MOST_NAMED || first?.finalizer === undefined) return group.map(({ subject }) => subject);
  const others = all.filter(({ finalizer, root }) => finalizer === first.finalizer && root !== first.root);
  const shared = new Set(others.map(({ subject }) => subject.namespace));
  const targets = group.map(({ subject, holdsUp }) => {
    const home = holdsUp.find((one) => isDyingNamespace(one) && one.name === subject.namespace);
    return home && !shared.has(home.name) ? home : subject;
  });
  return uniqueByUid(targets);
}

/** The member that speaks for a group is the one with the longest warning, such as a StatefulSet's pod among others. */
function mostAtStake(group: readonly [Finding, ...Finding[]]): Finding {
  return group.reduce((most, one) => ((one.mayLeak?.length ?? 0) > (most.mayLeak?.length ?? 0) ? one : most));
}

/** The cause that holds up the most namespaces comes first. */
export function groupByRoot(findings: readonly Finding[], audience: Audience): RootCause[] {
  const causes = [...groupBy(findings, ({ root }) => root).values()].map((group): RootCause => {
    const lead = mostAtStake(group);
    const { cause, finalizer, message, evidence, controller } = toBlocker(lead, audience);
    const releasable = group.filter(({ mayLeak }) => mayLeak !== undefined);
    return {
      ...{ cause, finalizer, message, evidence, controller },
      objects: uniqueBy([lead, ...group], ({ subject }) => subject.uid).map(({ subject }) => refOf(subject)),
      holdsUp: uniqueByUid(group.flatMap(({ holdsUp }) => holdsUp)).map(refOf),
      namespaces: namespacesHeldUp(group),
      ...renderRemedies([...lead.remedies, ...forceRemedies(lead, targetsOf(releasable, findings))], audience),
    };
  });
  return causes.sort((a, b) => b.namespaces.length - a.namespaces.length);
}
