import type { Client } from '@temporalio/client';
import { readOrigins } from '../../activities/kubernetes/arrivals.js';
import { createRememberingReader } from '../../activities/kubernetes/memory.js';
import { readSnapshot } from '../../activities/kubernetes/snapshot.js';
import { readInput } from '../../clients/temporal/inputs.js';
import { readRecord } from '../../clients/temporal/records.js';
import { unique } from '../../model/collections.js';
import { isWorthNoting, MOST_ARRIVALS } from '../../model/execution/arrivals.js';
import type { AutoRelease } from '../../model/execution/protocol.js';
import { describeReadFailures, type Unverified } from '../../model/kubernetes/failures.js';
import { holdsData, TYPES } from '../../model/kubernetes/kinds.js';
import { describe, isTerminating, serverUid, type LiveObject } from '../../model/kubernetes/objects.js';
import { checkObjectCount, type Refusal } from '../../model/plan/guards.js';
import { isNamespaceRef } from '../../model/report/record-entries.js';
import type { Report } from '../../model/report/report.js';
import { countKinds, describeCounts, plural } from '../../model/text/text.js';
import type { Cluster } from '../requests/cluster.js';
import { describeUnverified, section } from './views/blockers.js';

/** What someone who takes up an open teardown cannot tell from its plan. */
export interface News {
  /** What its namespaces hold now that nothing confirmed accounts for. */
  arrivals: LiveObject[];
  /** The finalizers that it removes by itself once they are stuck. */
  releases: string[];
  unverified: Unverified[];
}

const MOST_NAMED = 20;

async function findArrivals(
  client: Client,
  { kube, discovery }: Cluster,
  report: Report,
): Promise<Omit<News, 'releases'>> {
  const { objects, missing } = await readRecord(client, report);
  const planned = objects.filter(({ via }) => via !== 'arrival');
  const namespaces = planned
    .filter((entry) => isNamespaceRef(entry) && entry.fate === 'pending')
    .map(({ name, uid }) => ({ type: TYPES.namespace, name, uid }));
  // An adopted teardown deletes nothing.
  if (namespaces.length === 0 || report.trigger === 'adopted') return { arrivals: [], unverified: [] };

  const reader = createRememberingReader(kube);
  const { snapshot } = await readSnapshot(reader, discovery, {
    around: namespaces,
    expected: namespaces,
    beyondNamespaces: false,
  });
  const allowed = report.receipt.decisions.flatMap(({ action, uids }) => (action === 'allow-arrivals' ? uids : []));
  const confirmed = new Set([...planned.filter((entry) => !isNamespaceRef(entry)).map(({ uid }) => uid), ...allowed]);
  const unplanned = namespaces
    .flatMap(({ uid }) => snapshot.find(uid) ?? [])
    .filter((namespace) => !isTerminating(namespace))
    .flatMap(({ name }) => snapshot.contentsOf(name))
    .filter((object) => !confirmed.has(serverUid(object)) && isWorthNoting(object) && !isTerminating(object));
  const origins = await readOrigins({ reader, discovery, snapshot }, unplanned, confirmed);
  return {
    arrivals: unplanned.filter((object) => !origins.get(object)),
    unverified: [
      ...describeReadFailures(snapshot.readFailures),
      ...missing.map((why) => ({ what: 'what was planned', why })),
    ],
  };
}

export async function readNews(client: Client, cluster: Cluster, report: Report): Promise<News> {
  const [found, request] = await Promise.all([
    findArrivals(client, cluster, report),
    readInput<{ permits?: AutoRelease[] }>(client, report.id),
  ]);
  const added = report.receipt.decisions.filter(({ action }) => action === 'allow-release');
  return { ...found, releases: unique([...(request?.permits ?? []), ...added].flatMap((one) => one.finalizer ?? [])) };
}

export function describeNews({ arrivals, releases, unverified }: News): string[] {
  const named = [
    ...arrivals.filter(holdsData).map((object) => `${describe(object)}, which holds data`),
    ...arrivals.filter((object) => !holdsData(object)).map(describe),
  ];
  const shown =
    named.length > MOST_NAMED ? [...named.slice(0, MOST_NAMED), `and ${named.length - MOST_NAMED} more`] : named;
  return [
    ...section(`New since the plan was confirmed (${describeCounts(countKinds(arrivals), 6)})`, shown, Infinity),
    ...section('Once stuck, it removes these finalizers without their cleanup (--release-finalizer)', releases),
    ...describeUnverified(unverified),
  ];
}

/** The cap holds for the plan and its arrivals together. */
export function checkNews({ arrivals }: News, { receipt }: Report, maxObjects: number | undefined): Refusal[] {
  if (arrivals.length <= MOST_ARRIVALS) return checkObjectCount(receipt.counts.planned + arrivals.length, maxObjects);
  const message = `${plural(arrivals.length, 'object')} have arrived, and an open teardown takes on at most ${MOST_ARRIVALS.toLocaleString('en-US')}. Abort it, and plan again`;
  return [{ guard: 'max-objects', message }];
}
