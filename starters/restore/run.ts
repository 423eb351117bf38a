import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { CONCURRENCY } from '../../activities/kubernetes/batch.js';
import { editPinned } from '../../activities/kubernetes/edit.js';
import { getLive } from '../../clients/kubernetes/read.js';
import type { Kube } from '../../clients/kubernetes/transport.js';
import { createObject } from '../../clients/kubernetes/write.js';
import { asRestored } from '../../model/backup/manifest.js';
import { holdsState, precedenceOf } from '../../model/backup/selection.js';
import { groupBy } from '../../model/collections.js';
import { messageOf, UsageError } from '../../model/errors.js';
import { classify, isWaiting, obstacleOf, RequestError } from '../../model/kubernetes/failures.js';
import { is, isDefaultAccount, isNamespace, TYPES } from '../../model/kubernetes/kinds.js';
import { describe, isTerminating, resourceName } from '../../model/kubernetes/objects.js';
import type { Body } from '../../model/replace/protocol.js';
import { listSome } from '../../model/text/text.js';
import { valueAt } from '../../model/yaml/outline.js';
import type { Cluster } from '../requests/cluster.js';
import { handBackFields, linkOwners } from './metadata.js';
import { stateOf, type Entry } from './plan.js';
import { createService } from './services.js';
import { finishVolume, reserveVolume } from './volumes.js';

const PAUSE_MS = 300;
/** Refusals that end by themselves once controllers have caught up with a new namespace. */
const PASSING = /serviceaccount ".*" not found|status unknown for quota|no PriorityClass with name/;

function mayPass(error: unknown): boolean {
  const failure = classify(error);
  if (error instanceof UsageError || failure.class === 'done') return false;
  return failure.class !== 'permanent' || failure.obstacle.endsWith('unreachable') || PASSING.test(messageOf(error));
}

/** Validation and webhooks may quote what they reject. */
function explain({ saved }: Entry, error: unknown): string {
  const mayQuote = ['invalid', 'webhook-denied'].includes(obstacleOf(error) ?? '');
  if (!is(saved, TYPES.secret) || !mayQuote || !(error instanceof RequestError)) return messageOf(error);
  return `The server rejected it (${[obstacleOf(error), ...(error.reply.fields ?? []).map(({ field }) => field)].join(', ')})`;
}

/** Kubernetes makes this account faster than we can. In a namespace that we have just made, nobody has touched it. */
async function completeDefaultAccount(kube: Kube, entry: Entry, body: Body): Promise<void> {
  const { imagePullSecrets, automountServiceAccountToken } = body;
  const [labels, annotations] = ['labels', 'annotations'].map((key) => valueAt(body, ['metadata', key]) as object);
  const isBare = (raw: object): boolean =>
    [['imagePullSecrets'], ['automountServiceAccountToken'], ['metadata', 'annotations'], ['metadata', 'labels']].every(
      (path) => valueAt(raw, path) === undefined,
    );
  const patch = { metadata: { labels, annotations }, imagePullSecrets, automountServiceAccountToken };
  const account = { ...entry.saved, uid: entry.uid ?? '' };
  if (await editPinned(kube, account, (raw) => (isBare(raw) ? patch : undefined), { full: true }))
    entry.state = 'restored';
}

async function create(kube: Kube, entry: Entry): Promise<void> {
  const { saved, volume } = entry;
  if (volume) await reserveVolume(kube, volume, saved);
  const body = asRestored(saved, volume?.name);
  try {
    const { metadata } = await (is(saved, TYPES.service)
      ? createService(kube, entry, body)
      : createObject(kube, saved, body));
    Object.assign(entry, { state: 'restored', uid: metadata.uid });
  } catch (error) {
    const live = isWaiting(error, 'conflict') && (await getLive(kube, saved));
    if (!live || isTerminating(live)) throw error;
    Object.assign(entry, stateOf(saved, live));
  }
}

/** Neighbours in the file that are of one kind need nothing of each other. */
function batchesOf(entries: readonly Entry[]): Entry[][] {
  let batch = 0;
  const kinds = entries.map(({ saved }) => resourceName(saved.type));
  const numbered = entries.map((entry, at) => ({ entry, batch: kinds[at] === kinds[at - 1] ? batch : ++batch }));
  return [...groupBy(numbered, (one) => one.batch).values()].map((group) => group.map(({ entry }) => entry));
}

/** Creates what is missing, and brings each entry up to date. What fails in passing is tried again until `stop`. */
export async function runRestore(cluster: Cluster, entries: readonly Entry[], stop: AbortSignal): Promise<void> {
  const { kube } = cluster;
  const byUid = new Map(entries.map((entry) => [entry.saved.uid, entry]));
  const ownedBy = groupBy(
    entries.flatMap((entry) => entry.saved.owners.map(({ uid }) => ({ uid, entry }))),
    ({ uid }) => uid,
  );
  const withState = (...states: Entry['state'][]): Entry[] => entries.filter(({ state }) => states.includes(state));

  /** One that has to wait holds up no later one, which may be the backend that it waits for. */
  async function settle(some: readonly Entry[], work: (entry: Entry) => Promise<void>): Promise<void> {
    for (let pending = some; pending.length > 0;) {
      const waiting = new Set<Entry>();
      for (const batch of batchesOf(pending)) {
        await pLimit(CONCURRENCY).map(batch, (entry) =>
          work(entry).catch((error: unknown) => {
            if (mayPass(error) && !stop.aborted) waiting.add(entry);
            else Object.assign(entry, { state: 'failed', why: explain(entry, error) });
          }),
        );
      }
      pending = pending.filter((entry) => waiting.has(entry));
      if (pending.length > 0) await sleep(PAUSE_MS);
    }
  }

  async function createAndLink(entry: Entry): Promise<void> {
    await create(kube, entry);
    // At once, before the owner's controller takes what it owns for a stranger's. The last pass makes up for a failure.
    for (const { entry: owned } of ownedBy.get(entry.saved.uid) ?? [])
      if (owned.state === 'restored') await linkOwners(cluster, owned, byUid).catch(() => undefined);
  }

  const createAll = (precedence: number | undefined): Promise<void> =>
    settle(
      withState('missing').filter(({ saved }) => precedenceOf(saved) === precedence),
      createAndLink,
    );
  for (const precedence of [0, 1, 2]) await createAll(precedence);
  const homes = new Set<string | undefined>(
    withState('restored').flatMap(({ saved }) => (isNamespace(saved) ? saved.name : [])),
  );
  await settle(
    withState('taken').filter(({ saved }) => isDefaultAccount(saved) && homes.has(saved.namespace)),
    (entry) => completeDefaultAccount(kube, entry, asRestored(entry.saved)),
  );

  const lacking = withState('failed').flatMap(({ saved }) => (holdsState(saved) ? describe(saved) : []));
  const why = `It was not started without ${listSome(lacking, 2)}, which a controller might then make anew`;
  if (lacking.length > 0) for (const entry of withState('missing')) Object.assign(entry, { state: 'failed', why });
  await createAll(undefined);

  await settle(withState('restored'), async (entry) => {
    await linkOwners(cluster, entry, byUid);
    await handBackFields(kube, entry);
  });
  await settle(withState('restored', 'present'), async ({ volume, saved }) => {
    if (volume) await finishVolume(kube, volume, saved);
  });
}
