import * as make from '../lab/fixtures.js';
import { createShop } from '../lab/pruning.js';
import { frozen, readyPods, startReplacement, withNewSelector } from '../lab/replacing.js';
import { createHeld, HOLD } from '../lab/signalling.js';
import { stepsFor } from './steps.js';

export function prunesAndReplacements(lab, keep) {
  const { kube } = lab;
  const { decide, ended, parked, start } = stepsFor(lab, keep);

  async function confirmedPruneSkipped() {
    const shop = await createShop(lab, { stale: ['stale', 'held'] });
    await kube.patch(shop.map('held'), { metadata: { finalizers: [HOLD] } });
    const id = await start('prune', '-f', shop.dir, ...shop.scope(), '--stuck-after', '1s');
    await parked('prune-confirmed', id, 'finalizer-pending');
    await decide(id, 'skip');
    await ended('prune-confirmed', id, 'incomplete');
  }

  async function recreatedAfterARelease() {
    const { ns } = await createHeld(lab, { count: 0 });
    await kube.createAll([frozen(ns, 'frozen', '1', { finalizers: [HOLD] }), make.configMap(ns, 'plain')]);
    const manifests = [
      { ...make.configMap(ns, 'plain'), data: { size: '2' } },
      frozen(ns, 'frozen', '2'),
      make.configMap(ns, 'new'),
    ];
    const id = await startReplacement(lab, manifests, '--stuck-after', '1s');
    await parked('replace-held', id, 'finalizer-pending');
    await decide(id, 'release', { finalizer: HOLD });
    await ended('replace-held', id, 'forced');
  }

  async function slowRollout() {
    const { ns } = await createHeld(lab, { count: 0 });
    await kube.create(make.serviceAccount(ns, 'app'));
    const deployment = make.deployment(ns, 'app', { serviceAccount: 'app' });
    await kube.create(deployment);
    const id = await startReplacement(lab, withNewSelector(deployment), '--stuck-after', '5s');
    await parked('replace-rollout', id, 'not-ready');
    await readyPods(lab, ns, 'track=new');
    await ended('replace-rollout', id, 'clean');
  }

  async function abortedReplacement() {
    const { ns } = await createHeld(lab, { count: 0 });
    await kube.create(frozen(ns, 'frozen', '1', { finalizers: [HOLD] }));
    const id = await startReplacement(lab, frozen(ns, 'frozen', '2'), '--stuck-after', '1s');
    await parked('replace-aborted', id, 'finalizer-pending');
    await decide(id, 'abort');
    await ended('replace-aborted', id, 'incomplete');
  }

  return [confirmedPruneSkipped, recreatedAfterARelease, slowRollout, abortedReplacement];
}
