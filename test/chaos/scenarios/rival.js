import { setTimeout as sleep } from 'node:timers/promises';
import { cast, ROLE } from '../roles.js';

export const RIVALS = ['rival.example.com/first', 'rival.example.com/second'];
const LATECOMER = 'rival.example.com/late';
export const PROTECT = 'durable-teardown.dev/protect';

export const holds = (object, finalizer) => object?.metadata.finalizers?.includes(finalizer) ?? false;

export const dropFinalizer = (scene, object, finalizer) =>
  scene.edit(
    object,
    (current) =>
      holds(current, finalizer) && {
        metadata: { finalizers: current.metadata.finalizers.filter((other) => other !== finalizer) },
      },
  );

/** Nothing can be added to an object that is being deleted. */
export const addFinalizer = (scene, object, finalizer = LATECOMER) =>
  scene.edit(object, ({ metadata: { finalizers = [], deletionTimestamp } }) =>
    deletionTimestamp || finalizers.includes(finalizer)
      ? undefined
      : { metadata: { finalizers: [...finalizers, finalizer] } },
  );

/** Gives up the rival's finalizers one by one, at moments of its own choosing. */
export async function letGo(scene, object) {
  for (const finalizer of [...RIVALS, LATECOMER]) {
    if (holds(scene.ledger.current(object), finalizer)) await sleep(scene.random.below(1500));
    await dropFinalizer(scene, object, finalizer);
  }
}

/** Puts a new object under the name. */
export async function recreate(scene, object, manifest) {
  await scene.remove(object);
  await scene.gone(object);
  return scene.create('recreated', manifest);
}

/** Makes a doomed object one that has to stay, in the very write that gives the product a reason to spare it. */
export const reprieve = (scene, object, role, { metadata, ...rest }) =>
  scene.edit(
    object,
    ({ metadata: { labels } }) => labels[ROLE] !== role && cast(role, { metadata: { ...metadata }, ...rest }),
  );
