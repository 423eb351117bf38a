import { claimsOf, type RawObject, type RawPod } from '../../clients/kubernetes/raw.js';
import { EXTERNAL_DNS } from '../../model/cluster/infrastructure.js';
import { selectFromCluster, type Selection } from '../../model/cluster/selection.js';
import { unique } from '../../model/collections.js';
import { UsageError } from '../../model/errors.js';
import { storedTypes, unavailableFailures, withEffectiveOwners } from '../../model/kubernetes/discovery.js';
import { describeReadFailures } from '../../model/kubernetes/failures.js';
import { is, TYPES } from '../../model/kubernetes/kinds.js';
import { describe } from '../../model/kubernetes/objects.js';
import { ancestorsOf, cascadeOf, indexSnapshot, type ClusterSnapshot } from '../../model/kubernetes/snapshot.js';
import type { Workload } from '../../model/kubernetes/workloads.js';
import { MINUTE, parseDuration, SECOND } from '../../model/text/duration.js';
import { listSome } from '../../model/text/text.js';
import { readWorkloads } from '../kubernetes/controllers.js';
import { joinReadings, liveQuery, type Reader } from '../kubernetes/reader.js';
import type { Sight } from '../kubernetes/sight.js';

export interface Survey extends Selection {
  sight: Sight;
  snapshot: ClusterSnapshot;
  /** Patterns of the namespaces that are left alone. */
  spared: string[];
  dnsCycleMs: number;
  warnings: string[];
}

interface RawDeployment extends RawObject {
  spec?: { template?: { spec?: { containers?: { args?: string[]; env?: { name: string; value?: string }[] }[] } } };
}

/** Every object of every kind. `withBackends` reads webhook configurations and APIServices whole. */
export async function readCluster({ reader, discovery }: Sight, withBackends = false): Promise<ClusterSnapshot> {
  const lists = storedTypes(discovery).map((type) =>
    reader.list(liveQuery(type, withBackends && !is({ type }, TYPES.crd)), [], true),
  );
  const { items, readFailures } = joinReadings(await Promise.all(lists));
  return indexSnapshot(
    items.map((object) => withEffectiveOwners(discovery, object)),
    [...readFailures, ...unavailableFailures(discovery)],
  );
}

/** Its interval, with a quarter more for the cycle's own work, and whether it deletes records at all. */
async function readDnsSettings(reader: Reader, workload: Workload): Promise<{ cycleMs: number; deletes: boolean }> {
  const { items, readFailures } = await reader.get<RawDeployment>(workload);
  const [unread] = describeReadFailures(readFailures);
  if (unread)
    throw new UsageError(`Nothing says how long ${describe(workload)} takes without ${unread.what}: ${unread.why}.`);
  const containers = items[0]?.spec?.template?.spec?.containers ?? [];
  const setting = (name: string): string | undefined =>
    new RegExp(`--${name}[= ](\\S+)`).exec(containers.flatMap(({ args = [] }) => args).join(' '))?.[1] ??
    containers.flatMap(({ env = [] }) => env).find((one) => one.name === `EXTERNAL_DNS_${name.toUpperCase()}`)?.value;
  const interval = parseDuration(setting('interval') ?? '') ?? MINUTE;
  return { cycleMs: interval + Math.max(SECOND, interval / 4), deletes: (setting('policy') ?? 'sync') === 'sync' };
}

/** Reads a whole cluster, and says what has to go before it can be destroyed. */
export async function surveyCluster(sight: Sight, spared: string[]): Promise<Survey> {
  const { reader } = sight;
  const keep = (raw: RawPod): [string, { node?: string; claims: string[] }] => [
    raw.metadata.uid,
    { node: raw.spec.nodeName, claims: claimsOf(raw) },
  ];
  const [snapshot, workloads, podList] = await Promise.all([
    readCluster(sight),
    readWorkloads(reader, [], true),
    reader.list({ type: TYPES.pod, full: true, keep }, [], true),
  ]);
  const [unread] = describeReadFailures([...workloads.readFailures, ...podList.readFailures]);
  if (unread)
    throw new UsageError(`Nothing says what has to stay in the cluster without ${unread.what}: ${unread.why}.`);
  const pods = new Map(podList.items);
  const selection = selectFromCluster(snapshot, workloads.items, spared, ({ uid }) => pods.get(uid)?.claims ?? []);
  const { running, last, leaks } = selection;

  const doomed = cascadeOf(
    last.map(({ uid }) => uid),
    snapshot,
    'certain',
  );
  const staying = new Set(
    snapshot.objects.filter((one) => is(one, TYPES.node) && !doomed.has(one.uid)).map(({ name }) => name),
  );
  const nodesOf = ({ uid, namespace = '' }: Workload): string[] =>
    snapshot
      .contentsOf(namespace)
      .filter((pod) => is(pod, TYPES.pod) && [...ancestorsOf(pod, snapshot)].some((owner) => owner.uid === uid))
      .flatMap((pod) => pods.get(pod.uid)?.node ?? []);
  const warnings = [...(last.length > 0 ? running : [])].flatMap(([workload, why]) => {
    const nodes = is(workload, TYPES.daemonSet) ? [] : unique(nodesOf(workload));
    if (nodes.length === 0 || nodes.some((node) => staying.has(node))) return [];
    return `${describe(workload)} stays since ${why}, but runs only on nodes that will go: ${listSome(nodes, 3)}. Move it first, or the node pools may never finish.`;
  });
  const held = leaks.filter((one) => selection.isSpared(one)).map(describe);
  if (held[0])
    warnings.push(
      `These stay, and would leak if the cluster were destroyed, so the teardown will end incomplete: ${listSome(held, 5)}.`,
    );

  let dnsCycleMs = 0;
  for (const [workload] of [...running].filter(([, why]) => why === EXTERNAL_DNS)) {
    const { cycleMs, deletes } = await readDnsSettings(reader, workload);
    if (deletes) dnsCycleMs = Math.max(dnsCycleMs, cycleMs);
    else warnings.push(`${describe(workload)} does not have --policy=sync, so its DNS records are retained.`);
  }
  return { ...selection, sight, snapshot, spared, dnsCycleMs, warnings };
}
