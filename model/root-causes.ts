import type { Blocker, Finding } from './blockers.js';
import { groupBy, uniqueBy } from './collections.js';
import { refOf, type ObjectRef } from './objects.js';
import { forceRemedies, namespacesHeldUp, renderRemedies, toBlocker, type Audience } from './remedies.js';

/** Findings that one repair would clear. Its commands cover all of them. */
export interface RootCause extends Pick<
  Blocker,
  'cause' | 'finalizer' | 'message' | 'evidence' | 'controller' | 'next' | 'risks' | 'namespaces'
> {
  objects: ObjectRef[];
  holdsUp: ObjectRef[];
}

/** The cause that holds up the most namespaces comes first. */
export function groupByRoot(findings: readonly Finding[], audience: Audience): RootCause[] {
  const causes = [...groupBy(findings, ({ root }) => root).values()].map((group): RootCause => {
    const { cause, finalizer, message, evidence, controller } = toBlocker(group[0], audience);
    const [releasable, ...more] = group.filter(({ mayLeak }) => mayLeak !== undefined);
    return {
      ...{ cause, finalizer, message, evidence, controller },
      objects: group.map(({ subject }) => refOf(subject)),
      holdsUp: uniqueBy(
        group.flatMap(({ holdsUp }) => holdsUp),
        ({ uid }) => uid,
      ).map(refOf),
      namespaces: namespacesHeldUp(group),
      ...renderRemedies([...group[0].remedies, ...(releasable ? forceRemedies([releasable, ...more]) : [])], audience),
    };
  });
  return causes.sort((a, b) => b.namespaces.length - a.namespaces.length);
}
