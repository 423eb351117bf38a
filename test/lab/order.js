// Plays a project's objects through a real deletion, and judges the order by the API server's own events.
import { setMaxListeners } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import * as make from './fixtures.js';
import { areUntouched } from './plans.js';
import { until } from './until.js';

const CLEANUP_MS = 200;
/** Those that the lab's controller manager removes. */
const OWN_FINALIZER = /^(kubernetes\.io\/|batch\.kubernetes\.io\/|foregroundDeletion$|orphan$|customresourcecleanup\.)/;

export const idOf = ({ kind, metadata }) => `${kind}/${metadata.namespace ?? ''}/${metadata.name}`;

async function installKinds({ kube }, { crds, objects }) {
  for (const { group, ...names } of crds) {
    const annotations = { 'api-approved.kubernetes.io': 'unapproved' };
    const crd = make.crd({ group, ...names, annotations });
    const sample = objects.find(({ kind, apiVersion }) => kind === names.kind && apiVersion.startsWith(`${group}/`));
    Object.assign(crd.spec.versions[0], { name: sample?.apiVersion.split('/')[1] ?? 'v1', subresources: undefined });
    await kube.installCrd(crd);
  }
}

/** Creates the objects in order. `owner` stands for an owner reference, as an ID. */
export async function createCase(lab, { crds = [], objects }) {
  await installKinds(lab, { crds, objects });
  const stored = new Map();
  for (const { owner, ...object } of structuredClone(objects)) {
    if (owner) object.metadata.ownerReferences = [make.ownedBy(stored.get(owner), { controller: true })];
    for (const webhook of object.webhooks ?? []) webhook.failurePolicy = 'Ignore';
    const created = await until(`${idOf(object)} to be accepted`, () =>
      // A pod has to wait for its namespace's default account.
      lab.kube.create(object).catch((error) => (error.status === 403 ? undefined : Promise.reject(error))),
    );
    stored.set(idOf(object), created);
  }
  const isBound = async (volume) => (await lab.kube.get(volume)).spec.claimRef.uid;
  for (const volume of [...stored.values()].filter(({ kind, spec }) => kind === 'PersistentVolume' && spec.claimRef))
    await until(`${idOf(volume)} to be bound`, () => isBound(volume));
  const manifest = join(lab.dir, `${make.uniqueName('case')}.json`);
  writeFileSync(
    manifest,
    JSON.stringify(objects.map(({ apiVersion, kind, metadata }) => ({ apiVersion, kind, metadata }))),
  );
  return { stored, manifest };
}

/** Records when each deletion begins and ends. Finalizers go a little after it begins, once `mayFinish` says so. */
export async function playControllers({ kube }, stored, mayFinish = () => true) {
  const [begun, gone] = [new Map(), new Map()];
  const stopping = new AbortController();
  setMaxListeners(0, stopping.signal);
  async function finalize(id) {
    while (!stopping.signal.aborted && !gone.has(id)) {
      await sleep(CLEANUP_MS);
      const { finalizers = [], resourceVersion } = (await kube.get(stored.get(id)))?.metadata ?? {};
      const kept = finalizers.filter((one) => OWN_FINALIZER.test(one));
      if (kept.length === finalizers.length) return;
      if (!mayFinish(id, gone)) continue;
      // A conflict is tried again.
      await kube.patch(stored.get(id), { metadata: { finalizers: kept, resourceVersion } }).catch(() => undefined);
    }
  }
  /** As a provisioner does, it deletes the disk and then the volume, unless someone has begun to delete the volume. */
  async function reclaim(id) {
    do await sleep(CLEANUP_MS);
    while (!stopping.signal.aborted && !mayFinish(id, gone));
    if (stopping.signal.aborted || begun.has(id)) return;
    reclaimed.add(id);
    await kube.delete(stored.get(id));
  }
  const [finalizing, reclaiming, reclaimed] = [[], new Map(), new Set()];
  function onEvent({ type, object }) {
    const id = idOf(object);
    if (stored.get(id)?.metadata.uid !== object.metadata.uid) return;
    const version = Number(object.metadata.resourceVersion);
    if (type === 'DELETED') gone.set(id, version);
    const isReleased = object.status?.phase === 'Released' && object.spec.persistentVolumeReclaimPolicy === 'Delete';
    if (isReleased && !reclaiming.has(id)) reclaiming.set(id, reclaim(id));
    if (begun.has(id) || (type !== 'DELETED' && !object.metadata.deletionTimestamp)) return;
    begun.set(id, version);
    if (type !== 'DELETED') finalizing.push(finalize(id));
  }
  const kinds = new Map([...stored.values()].map((object) => [`${object.apiVersion} ${object.kind}`, object]));
  await Promise.all([...kinds.values()].map((sample) => kube.watch(sample, onEvent, stopping.signal)));
  return {
    begun,
    gone,
    reclaimed,
    /** Those of the `[first, then]` pairs in which `then` was asked to go before `first` had gone. */
    broken: (pairs) => pairs.filter(([first, then]) => !(gone.get(first) < begun.get(then))),
    async stop() {
      stopping.abort();
      await Promise.all([...finalizing, ...reclaiming.values()]);
    },
  };
}

export async function deleteCase(lab, project) {
  const { stored, manifest } = await createCase(lab, project);
  const controllers = await playControllers(lab, stored);
  const result = await lab.teardown(['delete', '-f', manifest, '--yes', '--timeout', '150s', '-o', 'json']);
  if (result.code === 0) await until('the last event', () => controllers.gone.size === stored.size);
  await controllers.stop();
  const pairs = project.before.map((pair) => (Array.isArray(pair) ? pair : [pair.first, pair.then]));
  return { report: result.json, stderr: result.stderr, broken: controllers.broken(pairs) };
}

/** For a test that does its own deleting. `before` holds the IDs that it wants to know. */
export async function play(lab, { before: ids, ...made }, mayFinish = () => true) {
  const { stored, manifest } = await createCase(lab, made);
  const controllers = await playControllers(lab, stored, (id, gone) => mayFinish(id, gone, ids));
  lab.onStop(controllers.stop);
  const untilGone = (...some) => until(`${some} to be gone`, () => some.every((id) => controllers.gone.has(id)));
  const areIntact = (...some) =>
    areUntouched(
      lab,
      some.map((id) => stored.get(id)),
    );
  return { ids, stored, manifest, untilGone, areIntact, ...controllers };
}
