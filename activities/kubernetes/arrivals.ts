import { unique, uniqueBy } from '../../model/collections.js';
import {
  isWorthNoting,
  judgeArrivals,
  needsApproval,
  NO_ARRIVALS,
  originOf,
  placeOf,
  type ApprovalReason,
  type Arrival,
} from '../../model/execution/arrivals.js';
import type { Member } from '../../model/execution/membership.js';
import { staleSince } from '../../model/execution/progress.js';
import { DEFAULT_TIMING } from '../../model/execution/protocol.js';
import type { RoundRequest } from '../../model/execution/rounds.js';
import type { Discovery } from '../../model/kubernetes/discovery.js';
import { holdsData, isNamespace } from '../../model/kubernetes/kinds.js';
import { resourceName, slotOf, type LiveObject } from '../../model/kubernetes/objects.js';
import type { ClusterSnapshot } from '../../model/kubernetes/snapshot.js';
import { lowestLimit, type GuardPolicy } from '../../model/plan/guards.js';
import type { PlannedObject } from '../../model/plan/plan.js';
import { joinReadings, liveQuery, type Reader } from './reader.js';

/** By UID, what a round knows of the objects that are not in its plan. */
export interface Arrivals {
  /** Nobody has said yes to these, so their coming and going is no progress. */
  unconfirmed: ReadonlySet<string>;
  copies: ReadonlySet<string>;
  unapproved: ReadonlyMap<string, ApprovalReason>;
  /** Those that the workflow has yet to hear of. */
  found: Arrival[];
  sighted: string[];
}

export interface Surroundings {
  reader: Reader;
  discovery: Discovery;
  snapshot: ClusterSnapshot;
}

/** Nobody deploys here, so what has a namesake here is put in every namespace. */
const WITNESS = 'kube-public';

/** For each arrival, what made it, or undefined for a stranger. */
export async function readOrigins(
  { reader, discovery, snapshot }: Surroundings,
  arrivals: readonly LiveObject[],
  confirmed: ReadonlySet<string>,
): Promise<Map<LiveObject, 'made' | 'copy' | undefined>> {
  const origins = new Map(arrivals.map((object) => [object, originOf(object, snapshot, discovery, confirmed)]));
  const unexplained = arrivals.filter((object) => !origins.get(object) && !holdsData(object));
  const kinds = uniqueBy(unexplained, ({ type }) => resourceName(type));
  const { items } = joinReadings(await Promise.all(kinds.map(({ type }) => reader.list(liveQuery(type), [WITNESS]))));
  const witnessed = new Set(items.map(slotOf));
  for (const object of unexplained)
    if (witnessed.has(slotOf({ ...object, namespace: WITNESS }))) origins.set(object, 'copy');
  return origins;
}

export async function readArrivals(
  surroundings: Surroundings,
  members: readonly Member[],
  request: RoundRequest,
  planned: readonly PlannedObject[],
  policy: GuardPolicy,
): Promise<Arrivals> {
  const { plan, options, positions, timing = DEFAULT_TIMING, arrivals: log = NO_ARRIVALS } = request;
  const approved = new Set(log.approved);
  const known = new Map(log.found);
  const wasUnlisted = ({ type, createdAt }: LiveObject): boolean =>
    log.unlisted.includes(resourceName(type)) && Date.parse(createdAt) <= log.requestedAt;
  const arrived = members.filter((member) => member.arrived && !wasUnlisted(member.object));
  // Outside a planned namespace an arrival has a planned owner, and is only waited for.
  const inNamespaces = arrived.filter(
    ({ lane, object, awaited }) => plan.lanes[lane]?.namespace && !awaited && isWorthNoting(object),
  );
  const fresh = new Map(inNamespaces.filter(({ object }) => !known.has(object.uid)).map((one) => [one.object, one]));

  const makers = [
    ...(fresh.size > 0 ? planned : []).filter((one) => !isNamespace(one)).map(({ uid }) => uid),
    ...log.found.filter(([, status]) => status === 'made').map(([uid]) => uid),
    ...approved,
  ];
  const { statuses, found } = judgeArrivals(await readOrigins(surroundings, [...fresh.keys()], new Set(makers)), {
    snapshot: surroundings.snapshot,
    log,
    room: (lowestLimit(options.maxObjects, policy.maxObjects) ?? Infinity) - plan.total,
    isSaved: options.isSaved,
    stoodStill(object) {
      // A lane that is not in this round is read for the sake of one that is.
      const own = positions.filter(({ lane }) => lane === fresh.get(object)?.lane);
      return (own.length > 0 ? own : positions).some(
        ({ stillSince, progressAt = Infinity }) =>
          (stillSince ?? staleSince(progressAt, Date.now(), timing)) !== undefined,
      );
    },
  });

  const places = members
    .filter((member) => member.arrived && isWorthNoting(member.object))
    .map(({ object: { type, namespace } }) => placeOf({ resource: resourceName(type), namespace }));
  const judged = inNamespaces.map(({ object: { uid } }) => [uid, known.get(uid) ?? statuses.get(uid)] as const);
  return {
    unconfirmed: new Set(arrived.map(({ object }) => object.uid).filter((uid) => !approved.has(uid))),
    copies: new Set(judged.filter(([, status]) => status === 'copy').map(([uid]) => uid)),
    unapproved: new Map(
      judged.flatMap(([uid, status]) => (status && needsApproval(status) && !approved.has(uid) ? [[uid, status]] : [])),
    ),
    found,
    sighted: unique(places).filter((place) => !log.sighted.includes(place)),
  };
}
