import { compareText } from '../../../model/collections.js';
import type { Finding } from '../../../model/diagnosis/blockers.js';
import { inspect, kubectl } from '../../../model/diagnosis/remedies.js';
import { FOREGROUND } from '../../../model/kubernetes/finalizers.js';
import { describe, isTerminating, refOf, type LiveObject } from '../../../model/kubernetes/objects.js';
import type { Descend, Lead, WaitChain } from './chain.js';
import type { Inspector } from './inspector.js';

/** `ring` lists owners before what they own, and its last member owns its first. */
function cycle(ring: readonly LiveObject[]): Finding[] {
  // Every way into the ring must name the same object, or one cycle would be reported several times.
  const [subject] = [...ring].sort((a, b) => compareText(a.uid, b.uid));
  const start = subject ? ring.indexOf(subject) : 0;
  const ordered = [...ring.slice(start), ...ring.slice(0, start)];
  const owner = ordered.at(-1);
  if (!subject || !owner) return [];
  const path = `/metadata/ownerReferences/${subject.owners.findIndex(({ uid }) => uid === owner.uid)}`;
  const patch = JSON.stringify([
    { op: 'test', path: `${path}/uid`, value: owner.uid },
    { op: 'replace', path: `${path}/blockOwnerDeletion`, value: false },
  ]);
  return [
    {
      cause: 'ownership-cycle',
      subject,
      message: `Each waits in the foreground for the next, which it owns: ${[...ordered, subject].map(describe).join(' -> ')}.`,
      evidence: ordered.map(
        (object) => `${describe(object)} has the finalizer ${FOREGROUND}, and blocks the deletion of its owner`,
      ),
      related: ordered.map(refOf),
      root: `cycle/${subject.uid}`,
      remedies: [
        inspect(subject),
        kubectl(
          'patch',
          subject,
          'Lets one owner go first. All of them are still deleted, and nothing leaks.',
          '--type',
          'json',
          '-p',
          patch,
        ),
      ],
      holdsUp: [subject],
    },
  ];
}

/** Foreground deletion waits for the dependants that block their owner. */
export async function followDependants(
  inspector: Inspector,
  owner: LiveObject,
  path: WaitChain,
  descend: Descend,
): Promise<Lead> {
  const snapshot = await inspector.snapshotOf(owner.namespace);
  const awaited = snapshot
    .ownedBy(owner.uid)
    .filter(({ owners }) => owners.some(({ uid, blockOwnerDeletion }) => uid === owner.uid && blockOwnerDeletion));
  const readFailures = snapshot.readFailures.filter(({ namespace }) => namespace === owner.namespace);
  const cycles = awaited
    .filter((dependant) => isTerminating(dependant) && dependant.finalizers.includes(FOREGROUND))
    .map((dependant) => path.findIndex(({ uid }) => uid === dependant.uid))
    .flatMap((index) => (index < 0 ? [] : cycle(path.slice(index))));
  return { findings: [...cycles, ...(await descend(awaited))], awaited, readFailures };
}
