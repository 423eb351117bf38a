import { groupBy, uniqueBy, uniqueByUid } from '../collections.js';
import { guardedOutside } from '../kubernetes/finalizers.js';
import { isNamespace } from '../kubernetes/kinds.js';
import { describe, refOf, type LiveObject, type ObjectRef, type ObjectIdentity } from '../kubernetes/objects.js';
import type { Blocker, Finding } from './blockers.js';
import { evidenceLine, forceRemedies, namespacesHeldUp, renderRemedies, toBlocker, type Audience } from './remedies.js';
import { joinLeaks } from './well-known.js';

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

/** What the other members have to say that the lead does not. */
function otherParticulars(lead: Finding, group: readonly Finding[]): string[] {
  const lines = group.flatMap(({ subject, particulars = [] }) => particulars.map((line) => ({ subject, line })));
  return uniqueBy(lines, ({ line }) => line)
    .filter(({ line }) => !lead.particulars?.includes(line))
    .slice(0, MOST_NAMED)
    .map(({ subject, line }) => evidenceLine(`${describe(subject)}: ${line}`));
}

/** One command releases them all, so its risk names every address or disk. */
function withAllLeaks(lead: Finding, releasable: readonly Finding[]): Finding {
  const { finalizer = '' } = lead;
  const leaks = releasable.map(({ mayLeak }) => mayLeak);
  return guardedOutside(finalizer) && leaks.length > 0 ? { ...lead, mayLeak: joinLeaks(finalizer, leaks) } : lead;
}

/** The cause that holds up the most namespaces comes first. */
export function groupByRoot(findings: readonly Finding[], audience: Audience): RootCause[] {
  const causes = [...groupBy(findings, ({ root }) => root).values()].map((group): RootCause => {
    const lead = mostAtStake(group);
    const { cause, finalizer, message, evidence, controller } = toBlocker(lead, audience);
    const releasable = group.filter(({ mayLeak }) => mayLeak !== undefined);
    const byForce = forceRemedies(withAllLeaks(lead, releasable), targetsOf(releasable, findings));
    return {
      ...{ cause, finalizer, message, controller },
      evidence: [...evidence, ...otherParticulars(lead, group)],
      objects: uniqueBy([lead, ...group], ({ subject }) => subject.uid).map(({ subject }) => refOf(subject)),
      holdsUp: uniqueByUid(group.flatMap(({ holdsUp }) => holdsUp)).map(refOf),
      namespaces: namespacesHeldUp(group),
      ...renderRemedies([...lead.remedies, ...byForce], audience),
    };
  });
  return causes.sort((a, b) => b.namespaces.length - a.namespaces.length);
}
