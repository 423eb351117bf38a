import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '@temporalio/client';
import { loadKubeAccess } from '../../clients/kubernetes/kubeconfig.js';
import { getLive } from '../../clients/kubernetes/read.js';
import { readRecord } from '../../clients/temporal/records.js';
import { readTeardown, scanTeardowns, type Teardown } from '../../clients/temporal/teardowns.js';
import { uniqueBy } from '../../model/collections.js';
import type { Config } from '../../model/config/config.js';
import { messageOf, UsageError } from '../../model/errors.js';
import { handleOf, isHandle } from '../../model/execution/handles.js';
import { DELETE, isIdOf, spellKind, teardownId } from '../../model/execution/ids.js';
import { meansKind, parseReference, type Reference } from '../../model/execution/references.js';
import { findType } from '../../model/kubernetes/discovery.js';
import { groupOf } from '../../model/kubernetes/objects.js';
import { isOpen, type Report } from '../../model/report/report.js';
import { SECOND } from '../../model/text/duration.js';
import { clusterIdOf, localClusterId, openCluster } from '../requests/cluster.js';
import type { TemporalFlags } from './options.js';
import { indent, say } from './output.js';
import { tabulateTeardowns } from './views/list.js';

export interface Search {
  client: Client;
  flags: TemporalFlags & { namespace?: string };
  config: Config;
  isLocal: boolean;
  /** Nothing will be decided, so the only match will do where it is not certain to be the one meant. */
  onlyReads: boolean;
}

const INDEX_LAG_MS = SECOND;
const CLUSTER_PATIENCE_MS = 10 * SECOND;
const MOST_CANDIDATES = 20;
const HELM_RELEASE = 'helm-release';

function undecided(candidates: readonly Teardown[], why: string): UsageError {
  say('Candidates:', ...indent(tabulateTeardowns(candidates.slice(0, MOST_CANDIDATES), () => false, true)));
  return new UsageError(`${why} Nothing was done. Give the handle of the one that you mean.`);
}

/** The list may lag behind, so each match is read again. */
async function collect(
  client: Client,
  state: 'open' | 'ended',
  fits: (report: Report) => boolean | Promise<boolean>,
  isEnough: (found: Teardown[]) => boolean = () => false,
): Promise<Teardown[]> {
  const found: Teardown[] = [];
  for await (const { report } of scanTeardowns(client, state)) {
    if (found.some((one) => one.report.id === report.id) || !(await fits(report))) continue;
    const teardown = await readTeardown(client, report.id);
    if (teardown && found.push(teardown) && isEnough(found)) break;
  }
  return found;
}

async function findByHandle(handle: string, { client }: Search): Promise<Teardown | undefined> {
  const fits = ({ id }: Report): boolean => handleOf(id) === handle;
  let found = await collect(client, 'open', fits);
  if (found.length === 0) found = await collect(client, 'ended', fits, () => true);
  // One that has only just started may not be listed yet.
  if (found.length === 0) found = await sleep(INDEX_LAG_MS).then(() => collect(client, 'open', fits));
  if (found.length <= 1) return found[0];
  throw new UsageError(`The handle ${handle} fits ${found.map(({ report }) => report.id).join(' and ')}. Give the ID.`);
}

/** What a target means in the cluster of the context, as it would to kubectl. */
interface Meaning {
  reference: Reference;
  /** The IDs that the cluster goes by. Empty where it could not be asked. */
  clusters: string[];
  /** The ID that a teardown of the object which has the name now would have. */
  liveId?: string;
  trouble?: string;
}

async function askCluster(reference: Reference, { flags, config, isLocal }: Search): Promise<Meaning> {
  const { kube, discovery } = await openCluster(flags, config);
  const cluster = await clusterIdOf(kube, flags.clusterId, isLocal);
  const clusters = [cluster, localClusterId(kube)];
  try {
    const type = findType(discovery, reference.kind);
    const address = { type, name: reference.name, ...(type.namespaced && { namespace: reference.namespace }) };
    const live = await getLive(kube, address).catch(() => undefined);
    const liveId = live ? teardownId(cluster, live) : undefined;
    return { reference: { ...reference, kind: spellKind(type), isExact: true }, clusters, liveId };
  } catch {
    // The teardown may have deleted the kind's CRD.
    return { reference, clusters };
  }
}

/** A teardown has to be found while its cluster is down, too. */
async function meaningOf(typed: Reference, search: Search): Promise<Meaning> {
  const access = await loadKubeAccess(search.flags).catch(() => undefined);
  const reference = { ...typed, namespace: typed.namespace ?? access?.defaultNamespace ?? 'default' };
  const { clusterId } = search.flags;
  const tooSlow = sleep(CLUSTER_PATIENCE_MS, undefined, { ref: false }).then(() => {
    throw new UsageError('The cluster does not answer.');
  });
  return Promise.race([askCluster(reference, search), tooSlow]).catch((error: unknown) => ({
    reference,
    clusters: clusterId === undefined ? [] : [clusterId],
    trouble: messageOf(error),
  }));
}

/** Whether the target is all that the teardown was asked to delete. */
function isOnlyTarget({ id, target, kinds }: Report, reference: Reference): boolean {
  const { kind, namespace = '', name } = reference;
  if (kind === HELM_RELEASE) return kinds.join() === kind && target === [kind, namespace, name].join('/');
  return meansKind(reference, id.split(':')[1] ?? '') && isIdOf(id, reference);
}

async function isAmongTargets(client: Client, report: Report, reference: Reference): Promise<boolean> {
  const loosely = { ...reference, kind: reference.kind.replace(/\..*/, '') };
  if (report.id.split(':')[1] !== 'set' || !report.kinds.some((kind) => meansKind(loosely, kind))) return false;
  const { objects } = await readRecord(client, report);
  return objects.some(
    ({ apiVersion, kind, namespace = reference.namespace, name, via = 'target' }) =>
      via === 'target' &&
      name === reference.name &&
      namespace === reference.namespace &&
      meansKind(reference, spellKind({ kind, group: groupOf(apiVersion) })),
  );
}

async function findByTarget(word: string, search: Search): Promise<Teardown | undefined> {
  const { client, flags, onlyReads } = search;
  const { reference, clusters, liveId, trouble } = await meaningOf(parseReference(word, flags.namespace), search);
  const isHere = ({ cluster }: Report): boolean => clusters.includes(cluster);
  const isNamed = clusters.length > 0 && (flags.clusterId ?? flags.context ?? flags.kubeconfig) !== undefined;
  const fits = async (report: Report): Promise<boolean> =>
    (!isNamed || isHere(report)) && (isOnlyTarget(report, reference) || isAmongTargets(client, report, reference));

  // One that has only just started may not be listed yet.
  const ofLive = liveId === undefined ? undefined : await readTeardown(client, liveId);
  const listed = [...(ofLive ? [ofLive] : []), ...(await collect(client, 'open', fits))];
  const known = uniqueBy(listed, ({ report }) => report.id);
  let candidates = known.filter(({ report }) => isOpen(report.outcome));
  if (candidates.length === 0) {
    const isEnough = (found: Teardown[]): boolean => found.some(({ report }) => isHere(report));
    const ended = [...known, ...(await collect(client, 'ended', fits, isEnough))];
    const latestFirst = ended.sort((a, b) => Number(b.closedAt ?? Infinity) - Number(a.closedAt ?? Infinity));
    const here = latestFirst.filter(({ report }) => isHere(report));
    candidates = here.length > 0 ? here.slice(0, 1) : uniqueBy(latestFirst, ({ report }) => report.cluster);
  }

  const [only, another] = candidates;
  if (!only) return undefined;
  if (another) throw undecided(candidates, `${word} fits ${candidates.length} teardowns.`);
  const { report } = only;
  if (clusters.length > 0 && !isHere(report))
    throw undecided(candidates, `The only teardown of ${word} is in another cluster than the current context's.`);
  if (clusters.length === 0) {
    const doubt = `It is unknown which cluster ${word} is meant in. ${trouble ?? ''}`;
    if (!onlyReads || (flags.context ?? flags.kubeconfig) !== undefined) throw undecided(candidates, doubt);
    say(`warning: ${doubt}`, `Its only teardown is in cluster ${report.cluster}.`);
  }
  if (!onlyReads && !isOnlyTarget(report, reference))
    throw undecided(
      candidates,
      `${word} is one of several targets of a teardown, and a decision would reach them all.`,
    );
  // An earlier object's receipt must not pass for this one's.
  if (liveId !== undefined && report.id.startsWith(`${DELETE}:`) && ['clean', 'forced'].includes(report.outcome))
    throw undecided(candidates, `${word} exists, and only an earlier object of that name had a teardown.`);
  return only;
}

/** `word` is a workflow ID, a handle or a target. Where it may mean several teardowns, it lists them and throws. */
export async function findTeardown(word: string, search: Search): Promise<Teardown | undefined> {
  const byId = await readTeardown(search.client, word);
  if (byId) return byId;
  if (isHandle(word)) return findByHandle(word, search);
  return word.includes('/') ? findByTarget(word, search) : undefined;
}
