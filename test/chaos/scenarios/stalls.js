import { setTimeout as sleep } from 'node:timers/promises';
import * as make from '../../lab/fixtures.js';
import { numbered } from '../../lab/pruning.js';
import { HOLD } from '../../lab/signalling.js';
import { copyIn } from '../copier.js';
import { selection } from './deletes.js';
import { dropFinalizer } from './rival.js';

const LONGEST_CLEANUP_MS = 3000;

/** A controller that finishes these objects, each at a moment of its own once its deletion has begun. */
const finish = (scene, objects) =>
  Promise.all(
    objects.map(async (object) => {
      await scene.until(`the deletion of ${object.metadata.name}`, () => scene.isGoing(object));
      await sleep(scene.random.below(LONGEST_CLEANUP_MS));
      await dropFinalizer(scene, object, HOLD);
    }),
  );

/** Ends a teardown that `stuck` holds up. With `wait`, its controller comes round once the teardown is blocked. */
async function resolve(scene, id, action, stuck) {
  // Skipping an object that cannot be read spares all that it may need, and so has another result.
  const asSeen = action === 'skip';
  if (action !== 'wait')
    return scene.decide(id, action, { cause: 'finalizer-pending', object: stuck, finalizer: HOLD, asSeen });
  await scene.blockedOrEnded(id, 'finalizer-pending');
  await dropFinalizer(scene, stuck, HOLD);
  await scene.gone(stuck);
}

const OUTCOMES = { release: 'forced', skip: 'incomplete', wait: 'clean' };

export async function partlyFinished(scene, { action }) {
  const { map, start } = await selection(scene);
  const held = (suffix) => map(suffix, { finalizers: [HOLD] });
  const finished = await scene.createAll('doomed', numbered('finished', 1 + scene.random.below(3)).map(held));
  const stuck = await scene.create(action === 'skip' ? 'held' : 'doomed', held('stuck'));
  const later = await scene.create('doomed', map('later'));
  const left = action === 'skip' ? [stuck] : [];
  const gone = [...finished, later, stuck].filter((object) => !left.includes(object));

  const id = await start(...scene.judged);
  scene.expect(id, [OUTCOMES[action]], { gone, left });
  await finish(scene, finished);
  await resolve(scene, id, action, stuck);
}

/** The copier keeps putting its object back, in the wave of the stuck one. */
export async function stuckBesideCopies(scene, { action }) {
  const { name, ledger } = scene;
  const role = action === 'skip' ? 'held' : 'doomed';
  const ns = await scene.create(role, make.namespace(name));
  const stuck = await scene.create(role, make.configMap(name, `${name}-stuck`, { finalizers: [HOLD] }));
  await scene.until('a copy', () => ledger.holderOfName(copyIn(name)));

  const id = await scene.start('delete', `namespace/${name}`, ...scene.judged);
  scene.expect(ns, [OUTCOMES[action]], action === 'skip' ? { left: [stuck, ns] } : { gone: [stuck, ns], left: [] });
  await resolve(scene, id, action, stuck);
}
