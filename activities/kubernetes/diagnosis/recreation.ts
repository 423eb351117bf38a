import { unique } from '../../../model/collections.js';
import { READ_ONLY, type Finding } from '../../../model/diagnosis/blockers.js';
import { kubectl } from '../../../model/diagnosis/remedies.js';
import { gitOpsSourceOf } from '../../../model/kubernetes/markers.js';
import { describe, type LiveObject } from '../../../model/kubernetes/objects.js';
import { eventsAbout } from './events.js';
import type { Inspector } from './inspector.js';

/** The reason of the Event that a teardown leaves on an object that came back, so that `explain` can see it too. */
export const RECREATED = 'Recreated';

/** What would make this object again, as far as its metadata says. */
export function declaredMaker(object: LiveObject): string | undefined {
  const owner = object.owners.find(({ controller }) => controller);
  const source = gitOpsSourceOf(object);
  if (owner) return `its owner ${owner.kind} ${owner.name}`;
  return source && `${source.tool} ${describe(source)}`;
}

export async function describeRecreation(inspector: Inspector, object: LiveObject, seen: string): Promise<Finding> {
  const [raw] = (await inspector.reader.get(object, false)).items;
  const managers = unique((raw?.metadata.managedFields ?? []).flatMap(({ manager }) => manager ?? []));
  const maker = declaredMaker(object) ?? (managers[0] && `the client "${managers[0]}"`);
  return {
    cause: 'recreated',
    subject: object,
    message: `${describe(object)} keeps coming back, made by ${maker ?? 'something unknown'}. Stop or suspend what makes it.`,
    evidence: [
      seen,
      `This one was created at ${object.createdAt}`,
      ...(managers.length > 0 ? [`Written by ${managers.join(', ')}`] : []),
    ],
    root: `recreated/${maker ?? object.uid}`,
    remedies: [
      kubectl(
        'get',
        object,
        READ_ONLY,
        '-o',
        'jsonpath={.metadata.ownerReferences}{.metadata.managedFields[*].manager}',
      ),
    ],
    holdsUp: [object],
  };
}

/** Without a history of its own, `explain` knows of earlier objects of a name only from their Events. */
export async function diagnoseRecreation(
  inspector: Inspector,
  object: LiveObject,
  trust: 'teardowns' | 'all-events',
): Promise<Finding[]> {
  const events = (await eventsAbout(inspector, object)).filter(
    ({ reason }) => trust === 'all-events' || reason === RECREATED,
  );
  const earlier = unique(events.map(({ uid }) => uid)).filter((uid) => uid !== '' && uid !== object.uid);
  const seen = `Recent Events name ${earlier.length} earlier objects of this name`;
  return earlier.length < 2 ? [] : [await describeRecreation(inspector, object, seen)];
}
