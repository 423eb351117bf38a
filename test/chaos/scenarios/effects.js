import { setTimeout as sleep } from 'node:timers/promises';
import * as make from '../../lab/fixtures.js';
import { kustomizationCrd } from '../stage.js';
import { dropFinalizer } from './rival.js';

const FLUX = 'finalizers.fluxcd.io';
const DRIVER = 'disks.example.com';
const SLOWEST_MS = 4000;

/** The provisioner is slow, and deletes the volume only once it is Released. */
export async function reclaimedVolume(scene, { whole }) {
  const { name, ledger } = scene;
  const ns = whole ? await scene.create('doomed', make.namespace(name)) : undefined;
  const home = whole ? name : await scene.sharedNamespace();
  const request = make.claim(home, name);
  const claim = await scene.create('doomed', { ...request, spec: { ...request.spec, volumeName: name } });
  const volume = await scene.create('awaited', {
    apiVersion: 'v1',
    kind: 'PersistentVolume',
    metadata: { name, annotations: { 'pv.kubernetes.io/provisioned-by': DRIVER } },
    spec: {
      accessModes: request.spec.accessModes,
      capacity: { storage: '1Gi' },
      persistentVolumeReclaimPolicy: 'Delete',
      csi: { driver: DRIVER, volumeHandle: name },
      claimRef: { namespace: home, name, uid: claim.metadata.uid },
    },
  });

  await scene.start('delete', whole ? `namespace/${name}` : `pvc/${home}/${name}`);
  scene.expect(ns ?? claim, ['clean'], { gone: [claim, volume], left: [] });
  await scene.until('the volume to be Released', () => ledger.current(volume)?.status.phase === 'Released');
  await sleep(scene.random.below(SLOWEST_MS));
  await scene.remove(volume);
}

/** Flux lets go of its finalizer without waiting for its inventory, and spares what is marked. */
export async function prunedInventory(scene) {
  const { name } = scene;
  const home = await scene.sharedNamespace();
  const applied = await scene.createAll(
    'awaited',
    ['a', 'b'].map((suffix) => make.configMap(home, `${name}-${suffix}`)),
  );
  const annotations = { 'kustomize.toolkit.fluxcd.io/prune': 'disabled' };
  const spared = await scene.create('bystander', make.configMap(home, `${name}-spared`, { annotations }));
  const root = await scene.create('doomed', {
    ...make.custom(kustomizationCrd, home, name, { finalizers: [FLUX] }),
    spec: { prune: true },
  });
  const entries = [...applied, spared].map(({ metadata }) => ({ id: `${home}_${metadata.name}__ConfigMap` }));
  await scene.edit(root, ({ status }) => !status && { status: { inventory: { entries } } }, scene.lab.kube.patchStatus);

  await scene.start('delete', `kustomization/${home}/${name}`);
  scene.expect(root, ['clean'], { gone: [root, ...applied], left: [spared] });
  await scene.until('the deletion of the Kustomization', () => scene.isGoing(root));
  await dropFinalizer(scene, root, FLUX);
  for (const object of applied) {
    await sleep(scene.random.below(SLOWEST_MS));
    await scene.remove(object);
  }
}
