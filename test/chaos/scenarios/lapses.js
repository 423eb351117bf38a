import { setTimeout as sleep } from 'node:timers/promises';
import * as make from '../../lab/fixtures.js';
import { HOLD } from '../../lab/signalling.js';
import { dropFinalizer } from './rival.js';

const CAUSES = { 401: 'unauthorized', 403: 'forbidden' };
const MOMENT_MS = 500;

/** A namespace that a finalizer keeps Terminating, and its teardown. */
async function terminatingNamespace(scene, flags) {
  const { name } = scene;
  const ns = await scene.create('doomed', make.namespace(name));
  const stuck = await scene.create('doomed', make.configMap(name, `${name}-stuck`, { finalizers: [HOLD] }));
  await scene.remove(ns);
  const id = await scene.start('delete', `namespace/${name}`, ...flags);
  scene.expect(ns, ['clean'], { gone: [ns], left: [] });

  /** Only once the teardown has had its chance to end too early does the finalizer go. */
  async function finish() {
    await scene.recheck(id);
    await scene.blockedOrEnded(id, 'finalizer-pending');
    await dropFinalizer(scene, stuck, HOLD);
    await scene.gone(ns);
    await scene.recheck(id);
  }
  return { id, stuck, finish };
}

/** Access ends while the teardown is blocked, and returns once that has been reported, or after a moment. */
export async function lapseWhileBlocked(scene, { code, everywhere, brief, allowUnverified }) {
  const { name, access } = scene;
  // The teardown does not delete its own identity, so this flag must change nothing.
  const { id, finish } = await terminatingNamespace(scene, allowUnverified ? ['--allow-unverified'] : []);
  await scene.blockedOrEnded(id, 'finalizer-pending');

  const lapse = access.lapse(code, everywhere ? undefined : name);
  await scene.recheck(id);
  if (brief) await scene.until('a refusal', () => lapse.refused.has(`/api/v1/namespaces/${name}`));
  await (brief ? sleep(MOMENT_MS) : scene.blockedOrEnded(id, ...Object.values(CAUSES)));
  lapse.end();
  await finish();
}

/** Access ends while the teardown only waits, so nothing but its own clock makes it look. */
export async function lapseWhileWaiting(scene, { code }) {
  const { id, stuck, finish } = await terminatingNamespace(scene, scene.judged);
  await scene.until('its contents to be deleted', () => scene.isGoing(stuck));
  const lapse = scene.access.lapse(code, scene.name);
  await scene.blockedOrEnded(id, ...Object.values(CAUSES));
  lapse.end();
  await dropFinalizer(scene, stuck, HOLD);
  await finish();
}
