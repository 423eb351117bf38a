import * as make from '../../lab/fixtures.js';
import { WIDGET_FINALIZER, widgetCrd } from '../../lab/operator.js';
import { applied, numbered } from '../../lab/pruning.js';
import { HOLD } from '../../lab/signalling.js';
import { addFinalizer, dropFinalizer, letGo, PROTECT, recreate, reprieve, RIVALS } from './rival.js';

/** ConfigMaps of one label, and the command that deletes them. */
export async function selection(scene) {
  const ns = await scene.sharedNamespace();
  const map = (suffix, meta) => make.configMap(ns, `${scene.name}-${suffix}`, { labels: { set: scene.name }, ...meta });
  await scene.create('bystander', map('unselected', { labels: { set: 'none' } }));
  const args = ['delete', 'configmaps', '-n', ns, '-l', `set=${scene.name}`];
  let started;
  return {
    map,
    args,
    start: (...flags) => (started = scene.start(...args, ...flags)),
    /** The rival waits for the command, since a command that has to be run again would rightly plan what it finds. */
    beforeDelete: (object, action) => scene.before('DELETE', object, () => started.then(action)),
  };
}

export async function contestedSelection(scene) {
  const { map, start, beforeDelete } = await selection(scene);
  const objects = await scene.createAll('doomed', [map('plain'), map('renewed'), map('grabbed')]);
  const [, renewed, grabbed] = objects;
  const races = Promise.all([
    beforeDelete(renewed, () => recreate(scene, renewed, map('renewed'))),
    beforeDelete(grabbed, () => addFinalizer(scene, grabbed)).then(() => letGo(scene, grabbed)),
  ]);
  const arrive = async (id) => {
    scene.expect(id, ['clean'], { gone: objects, left: [] });
    await scene.create('unplanned', map('late'));
  };
  await Promise.all([races, start().then(arrive)]);
  await scene.gone(...objects);
}

export async function pagedPlan(scene) {
  const { map, start } = await selection(scene);
  // Long names take a plan over the size that fits in one payload with few objects.
  const objects = await scene.createAll(
    'doomed',
    numbered('x'.repeat(230), 190).map((suffix) => map(suffix)),
  );
  scene.expect(await start(), ['clean'], { gone: objects, left: [] });
  await scene.gone(...objects);
}

export async function protectedLate(scene, { action }) {
  const { map, start, beforeDelete } = await selection(scene);
  const object = await scene.create('doomed', map('precious'));
  const race = beforeDelete(object, () =>
    reprieve(scene, object, 'protected', { metadata: { labels: { [PROTECT]: 'true' } } }),
  );
  const [id] = await Promise.all([start(), race]);
  scene.expect(id, ['incomplete'], { left: [object] });
  await scene.decide(id, action, { cause: 'protected', object });
}

export async function protectedByConfig(scene) {
  const { map, start } = await selection(scene);
  await scene.createAll('protected', [map('vault'), map('beside')]);
  scene.expect(await start(), ['refused']);
}

/** `permit` is a release that was allowed beforehand, with --release-finalizer. */
export async function stuckFinalizer(scene, { action }) {
  const { map, start } = await selection(scene);
  const isReleased = action === 'release' || action === 'permit';
  const stuck = await scene.create(isReleased ? 'doomed' : 'held', map('stuck', { finalizers: [HOLD] }));
  // It is in a later wave, which an abort must never reach.
  const later = await scene.create(action === 'abort' ? 'aborted' : 'doomed', map('later'));
  const objects = [stuck, later];
  const left = { skip: [stuck], abort: objects }[action] ?? [];
  const gone = objects.filter((object) => !left.includes(object));

  if (action === 'permit')
    scene.facts.decisions.push({ action: 'release', uid: stuck.metadata.uid, finalizer: HOLD, at: Date.now() });
  const id = await start(...(action === 'permit' ? ['--release-finalizer', HOLD] : []));
  scene.expect(id, [isReleased ? 'forced' : 'incomplete'], { gone, left });
  if (action === 'permit') await scene.gone(...objects);
  else await scene.decide(id, action, { cause: 'finalizer-pending', object: stuck, finalizer: HOLD });
}

export async function namespaceWithOperator(scene) {
  const { name, ledger } = scene;
  const ns = await scene.create('doomed', make.namespace(name));
  const contents = await scene.createAll('doomed', [
    make.custom(widgetCrd, name, `${name}-widget`, { finalizers: [WIDGET_FINALIZER, RIVALS[0]] }),
    make.deployment(name, `${name}-operator`),
    applied(make.secret(name, `${name}-credentials`, { token: scene.plantSecret() })),
    ...numbered(name, 3).map((map) => make.configMap(name, map)),
  ]);
  const [widget, operator, credentials] = contents;
  await scene.start('delete', `namespace/${name}`);
  scene.expect(ns, ['clean'], { gone: [ns, ...contents], left: [] });

  await scene.until('the Widget to be deleted', () => scene.isGoing(widget));
  await letGo(scene, widget);
  // In the wrong order, this never ends.
  await scene.until('an operator with credentials', () => ![operator, credentials].some(scene.isGoing));
  await dropFinalizer(scene, widget, WIDGET_FINALIZER);
  await scene.until('the namespace to go', () => !ledger.current(ns));
  await scene.create('recreated', make.namespace(name));
  await scene.create('recreated', make.configMap(name, `${name}-0`));
}
