import * as make from '../../lab/fixtures.js';
import { HOLD } from '../../lab/signalling.js';
import { cast, roleOf } from '../roles.js';
import { dropFinalizer, reprieve, RIVALS } from './rival.js';

const EXPIRES = 'durable-teardown.dev/expires';
const PAST = '2020-01-01';
const FUTURE = '2999-01-01';

const expiring = (ns, name, date, watch = 'expire') =>
  make.configMap(ns, name, { labels: { watch }, annotations: { [EXPIRES]: date } });

/** It expires only once it is known, so that a create which is sent again cannot make a second one. */
async function createExpired(scene, role, manifest) {
  const object = await scene.create(role, manifest);
  const expire = ({ metadata }) =>
    metadata.annotations[EXPIRES] === FUTURE &&
    roleOf({ metadata }) === role && { metadata: { annotations: { [EXPIRES]: PAST } } };
  return { object, expire: () => scene.edit(object, expire) };
}

export async function expiry(scene) {
  const ns = await scene.sharedNamespace();
  await scene.create('bystander', expiring(ns, `${scene.name}-young`, FUTURE));
  const { object, expire } = await createExpired(scene, 'doomed', expiring(ns, scene.name, FUTURE));
  scene.expect(object, ['clean'], { gone: [object], left: [] });
  await expire();
  await scene.gone(object);
}

export async function extendedExpiry(scene) {
  const ns = await scene.sharedNamespace();
  const { object, expire } = await createExpired(scene, 'doomed', expiring(ns, scene.name, FUTURE));
  const race = scene.before('DELETE', object, async () => {
    const id = await scene.workflowOf(object);
    await reprieve(scene, object, 'protected', { metadata: { annotations: { [EXPIRES]: FUTURE } } });
    return id;
  });
  scene.expect(object, ['incomplete', 'refused']);
  const [id] = await Promise.all([race, expire()]);
  await scene.decide(id, 'abort', { cause: 'protected', object });
}

/** One at a time, because all that have expired by then would share one plan. */
export const approvedExpiry = (scene) =>
  scene.oneAtATime(async () => {
    const ns = await scene.sharedNamespace();
    const { object, expire } = await createExpired(scene, 'unapproved', expiring(ns, scene.name, FUTURE, 'approve'));
    await expire();
    await scene.persist('its plan to be approved', async () => {
      if (scene.isGoing(object)) return true;
      const id = await scene.findOpen((candidate) => candidate.startsWith('expire:set:'));
      const { blockers, plan } = await scene.describe(id);
      if (!blockers.some(({ cause }) => cause === 'approval-needed')) return false;
      await scene.edit(object, (current) => roleOf(current) !== 'doomed' && cast('doomed', { metadata: {} }));
      await scene.command(['approve', id, '--plan', plan]);
    });
  });

export async function adoption(scene) {
  const meta = { labels: { watch: 'adopt' }, finalizers: [RIVALS[0], HOLD] };
  const object = await scene.create('bystander', make.configMap(await scene.sharedNamespace(), scene.name, meta));
  scene.expect(object, ['forced'], { gone: [object], left: [] });
  const race = scene.before('PATCH', object, () => dropFinalizer(scene, object, RIVALS[0]));
  await scene.remove(object);
  const id = await scene.workflowOf(object);
  await Promise.all([race, scene.decide(id, 'release', { cause: 'finalizer-pending', object, finalizer: HOLD })]);
}
