import { setTimeout as sleep } from 'node:timers/promises';
import { findRaw } from '../../clients/kubernetes/find.js';
import { toLive, type RawObject, type RawWithConditions, type RawWithData } from '../../clients/kubernetes/raw.js';
import { pathOf } from '../../clients/kubernetes/read.js';
import type { Kube } from '../../clients/kubernetes/transport.js';
import { deletePinned } from '../../clients/kubernetes/write.js';
import { unique } from '../../model/collections.js';
import { decodeRecord, hookManifestOf, type HelmManifest } from '../../model/helm/record.js';
import type { Hook, HookStatus } from '../../model/helm/release.js';
import { classify, describeReadFailures, isWaiting, RequestError } from '../../model/kubernetes/failures.js';
import { holdsData, is, TYPES } from '../../model/kubernetes/kinds.js';
import { PREFIX } from '../../model/kubernetes/markers.js';
import {
  describe,
  resourceName,
  type Address,
  type LiveObject,
  type ObjectIdentity,
} from '../../model/kubernetes/objects.js';
import { cascadeOf } from '../../model/kubernetes/snapshot.js';
import { hashOf } from '../../model/plan/digest.js';
import type { createGuardCheck } from '../../model/plan/guards.js';
import { SECOND } from '../../model/text/duration.js';
import { listSome } from '../../model/text/text.js';
import { createReader } from '../kubernetes/reader.js';
import { openSight } from '../kubernetes/sight.js';
import { readSnapshot } from '../kubernetes/snapshot.js';

interface RemovalContext {
  kube: Kube;
  judge: ReturnType<typeof createGuardCheck>;
  allowUnverified: boolean;
}

export interface HookContext extends RemovalContext {
  signal: AbortSignal;
  /** Throws if the workflow no longer wants the hook. */
  confirm(): Promise<void>;
}

export interface HookRun {
  hook: Hook;
  /** Marks the object, so that an attempt after a crash knows it for its own. */
  key: string;
  /** Set once the workflow knows that the object was created. */
  uid?: string;
  /** A person has asked for another run, which replaces the last whatever the policies say. */
  isRerun: boolean;
  waitMs: number;
}

interface RawHook extends RawWithConditions {
  status?: RawWithConditions['status'] & {
    phase?: string;
    containerStatuses?: ContainerStatus[];
    initContainerStatuses?: ContainerStatus[];
  };
}

interface ContainerStatus {
  name: string;
  state?: { terminated?: { exitCode: number; reason?: string }; waiting?: { reason?: string } };
}

const RUN = `${PREFIX}hook-run`;
const POLL_MS = SECOND / 2;

const refused = (why: string): HookStatus => ({ state: 'refused', evidence: [why] });
const isJob = ({ type }: Address): boolean => resourceName(type) === 'jobs.batch';

/** A container's own last words could repeat a value of the release, so they are left to `kubectl logs`. */
function troubleOf({ metadata, status }: RawHook): string[] {
  const containers = [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])];
  const states = containers.flatMap(({ name, state: { terminated, waiting } = {} }) => {
    if (terminated?.exitCode)
      return `container ${name} exited with ${terminated.exitCode} (${terminated.reason ?? 'Error'})`;
    return waiting?.reason ? `container ${name} is in ${waiting.reason}` : [];
  });
  return [[`Pod ${metadata.name} is ${status?.phase ?? 'Pending'}`, ...states].join(', and ')];
}

function stateOf(address: Address, { status }: RawHook): HookStatus['state'] {
  const has = (type: string): boolean =>
    !!status?.conditions?.some((one) => one.type === type && one.status === 'True');
  if (isJob(address)) return has('Complete') ? 'succeeded' : has('Failed') ? 'failed' : 'running';
  if (!is(address, TYPES.pod) || status?.phase === 'Succeeded') return 'succeeded';
  return status?.phase === 'Failed' ? 'failed' : 'running';
}

async function statusOf(kube: Kube, address: Address, raw: RawHook): Promise<HookStatus> {
  const [state, { uid }] = [stateOf(address, raw), raw.metadata];
  if (state === 'succeeded' || !isJob(address))
    return { state, uid, evidence: state === 'succeeded' ? [] : troubleOf(raw) };
  const query = {
    type: TYPES.pod,
    full: true,
    labelSelector: `batch.kubernetes.io/controller-uid=${uid}`,
    keep: troubleOf,
  };
  const { items } = await createReader(kube).list(query, [address.namespace ?? '']);
  const conditions = (raw.status?.conditions ?? [])
    .filter(({ type, status }) => type === 'Failed' && status === 'True')
    .map(({ reason = '', message = '' }) => `The Job has failed (${reason}): ${message}`);
  return { state, uid, evidence: [...conditions, ...(items[0] ? items.flat().slice(-3) : ['It has no pod'])] };
}

async function readManifest(kube: Kube, { record, digest, index }: Hook): Promise<HelmManifest | undefined> {
  const raw = await findRaw<RawWithData>(kube, record, true);
  if (raw?.metadata.uid !== record.uid || hashOf(raw.data?.release ?? '') !== digest) return undefined;
  return hookManifestOf(
    decodeRecord(raw.data?.release, is(record, TYPES.secret), describe(record)),
    index,
    describe(record),
  );
}

async function whyNotRemove(
  { kube, judge, allowUnverified }: RemovalContext,
  object: LiveObject,
): Promise<string | undefined> {
  const whyNot = (one: LiveObject): string | undefined =>
    holdsData(one) ? 'holds data, which the plan did not show' : judge(one)?.why;
  const own = whyNot(object);
  if (own !== undefined) return own;
  const { reader, discovery } = await openSight(kube);
  const { snapshot } = await readSnapshot(reader, discovery, {
    around: [object],
    expected: [],
    beyondNamespaces: false,
  });
  const going = [...cascadeOf([object.uid], snapshot, 'possible')].flatMap((uid) => snapshot.find(uid) ?? []);
  const taken = going.find(whyNot);
  if (taken) return `would take ${describe(taken)} along, which ${whyNot(taken) ?? ''}`;
  const [unread] = describeReadFailures(
    snapshot.readFailures.filter(({ why }) => why === 'forbidden' && !allowUnverified),
  );
  return unread && `may own ${unread.what}: ${unread.why} (--allow-unverified accepts this)`;
}

/** Deletes what a hook made, unless a guard or its data forbids that. Returns why not. */
async function remove(context: RemovalContext, { type }: Address, raw: RawObject): Promise<string | undefined> {
  const { kube } = context;
  const object = toLive(type, raw);
  const why = await whyNotRemove(context, object);
  if (why === undefined && !object.deletedAt) {
    await deletePinned(kube, object, { resourceVersion: object.resourceVersion }).catch((error: unknown) => {
      if (classify(error).class !== 'done') throw error;
    });
  }
  return why;
}

async function create(
  context: HookContext,
  { hook, key, isRerun, waitMs }: HookRun,
  earlier?: RawObject,
): Promise<HookStatus> {
  const { kube, signal } = context;
  const { object, policies } = hook;
  const manifest = await readManifest(kube, hook);
  if (!manifest) return refused(`${describe(hook.record)} has changed or gone since the hook was confirmed`);
  await context.confirm();
  if (earlier) {
    if (is(object, TYPES.crd)) return { state: 'succeeded', evidence: [] };
    if (!earlier.metadata.annotations?.['helm.sh/hook']) return refused('An object that is no hook has its name');
    if (!isRerun && !policies.includes('before-hook-creation'))
      return refused('An earlier run is still there, and its policies do not say before-hook-creation');
    const why = await remove(context, object, earlier);
    if (why !== undefined) return refused(`An earlier run is still there, and ${why}`);
    const end = Date.now() + waitMs;
    while (await findRaw(kube, object, false)) {
      if (Date.now() > end) return refused('An earlier run is still being deleted');
      await sleep(POLL_MS, undefined, { signal });
    }
  }
  const annotations = { ...manifest.metadata.annotations, [RUN]: key };
  const body = { ...manifest, metadata: { ...manifest.metadata, namespace: object.namespace, annotations } };
  // A Job that deleted itself during a crash would run again.
  if (isJob(object)) Object.assign(manifest.spec ?? {}, { ttlSecondsAfterFinished: undefined });
  const { metadata } = await kube.request<RawObject>({
    method: 'POST',
    path: pathOf({ ...object, name: undefined }),
    body,
  });
  return { state: 'running', uid: metadata.uid, evidence: [] };
}

/** Validation and admission quote what they turn down. */
function withoutManifest(error: unknown): HookStatus {
  const failure = classify(error);
  if (!(error instanceof RequestError)) throw error;
  if (failure.class === 'transient' || failure.class === 'throttled' || isWaiting(error, 'conflict'))
    throw new RequestError(`The hook's request failed (${String(error.reply.status ?? 'no answer')})`, {
      ...error.reply,
      fields: undefined,
    });
  const [words] =
    /cannot \w+ resource "[^"]*"|(admission|calling) webhook "[^"]*"|attempting to grant RBAC permissions|PodSecurity|is being terminated|namespaces "[^"]*" not found/.exec(
      error.message,
    ) ?? [];
  const fields = (error.reply.fields ?? []).map(({ field }) => field.replace(/\[.*/s, ''));
  const detail = words ?? (fields[0] ? listSome(unique(fields), 3) : 'the details are withheld');
  return refused(`The API server answers the worker with ${String(error.reply.status)}: ${detail}`);
}

/** Creates a hook's object unless this run has, or else waits a while for it to finish. */
export async function runHook(context: HookContext, run: HookRun): Promise<HookStatus> {
  const { kube, signal } = context;
  const { object } = run.hook;
  try {
    for (const end = Date.now() + run.waitMs; ;) {
      const raw = await findRaw<RawHook>(kube, object, true);
      if (run.uid === undefined && raw?.metadata.annotations?.[RUN] !== run.key) return await create(context, run, raw);
      if (!raw || raw.metadata.uid !== (run.uid ?? raw.metadata.uid))
        return { state: 'failed', evidence: ['Someone deleted it before it was seen to finish'] };
      if (stateOf(object, raw) !== 'running' || Date.now() >= end) return await statusOf(kube, object, raw);
      await sleep(POLL_MS, undefined, { signal });
    }
  } catch (error) {
    return withoutManifest(error);
  }
}

/** Says whether the object is gone or going. */
export async function deleteHook(context: RemovalContext, object: ObjectIdentity): Promise<boolean> {
  const raw = await findRaw(context.kube, object, false);
  return raw?.metadata.uid !== object.uid || (await remove(context, object, raw)) === undefined;
}
