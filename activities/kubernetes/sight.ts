import type { Kube } from '../../clients/kubernetes/transport.js';
import { fullReadAfter, kindsBetween, mayReadLess, needsFullRead } from '../../model/execution/full-reads.js';
import type { RoundRequest } from '../../model/execution/rounds.js';
import { storedTypes, type Discovery } from '../../model/kubernetes/discovery.js';
import { homeOf } from '../../model/kubernetes/kinds.js';
import type { GuardPolicy } from '../../model/plan/guards.js';
import type { PlannedObject } from '../../model/plan/plan.js';
import { readDiscovery } from './discovery.js';
import type { Diagnosed } from './go-ahead.js';
import { readLanes, type RoundReading } from './lanes.js';
import { createRememberingReader, type RememberingReader } from './memory.js';

/** What one plan or round reads with. */
export interface Sight {
  reader: RememberingReader;
  discovery: Discovery;
  /** The resources to list, where that is not all of them. */
  kinds?: ReadonlySet<string>;
}

export async function openSight(kube: Kube): Promise<Sight> {
  return { reader: createRememberingReader(kube), discovery: await readDiscovery(kube) };
}

/** Reads the kinds that matter to the plan, and all others too where what is due calls for that. */
export async function readEnough(
  { kube, policy, checked }: { kube: Kube; policy: GuardPolicy; checked?: Sight },
  request: RoundRequest,
  planned: readonly PlannedObject[],
): Promise<RoundReading & Sight> {
  const { reader, discovery } = checked ?? (await openSight(kube));
  const readsLess = !checked && mayReadLess(request, Date.now());
  let kinds = readsLess ? kindsBetween(planned, storedTypes(discovery), request.kinds ?? []) : undefined;
  for (;;) {
    const reading = await readLanes(reader, discovery, request, planned, policy, kinds);
    const needsAll = reading.lanes.some(({ position, action }) => needsFullRead(position, action, Date.now()));
    // The search for users may have come upon a new kind, such as one that a planned operator serves.
    const found = new Set([...(kinds ?? []), ...reader.kindsFound()]);
    if (!kinds || (!needsAll && found.size === kinds.size)) return { ...reading, reader, discovery };
    kinds = needsAll ? undefined : found;
  }
}

/** Says in each lane's result how long it may go on without a full read. One that lets others go ahead may not. */
export function noteFullReads(
  { kinds, read }: RoundReading,
  planned: readonly PlannedObject[],
  diagnosed: readonly Diagnosed[],
  startedAt: number,
): void {
  const beyond = new Set(planned.filter((one) => !read.covers(homeOf(one))).map(({ lane }) => lane));
  for (const { lane, result, findings } of diagnosed.filter((one) => !one.result.ahead)) {
    const full = kinds ? undefined : { coversLane: !!lane.lane.namespace || !beyond.has(result.lane) };
    const round = { startedAt, full, acted: result.acted, blocked: findings.length > 0 };
    result.fullRead = fullReadAfter(lane.position.fullRead, round, Date.now());
  }
}
