import { renameSync } from 'node:fs';
import { join } from 'node:path';
import * as make from '../../lab/fixtures.js';
import { applied, writeManifests } from '../../lab/pruning.js';
import { frozen } from '../../lab/replacing.js';
import { cast } from '../roles.js';
import { SYNCED } from '../stage.js';
import { letGo, recreate, RIVALS } from './rival.js';

const fileOf = ({ lab, name }, manifests) => writeManifests(join(lab.dir, `${name}.yaml`), manifests);

export async function prune(scene) {
  const { name } = scene;
  const ns = await scene.sharedNamespace();
  const meta = { labels: { app: name } };
  const map = (suffix) => make.configMap(ns, `${name}-${suffix}`, meta);
  const secret = (suffix) => make.secret(ns, `${name}-${suffix}`, { token: scene.plantSecret() }, meta);
  const desired = [map('wanted'), secret('keys')];
  await Promise.all([
    scene.createAll('desired', desired.map(applied)),
    scene.create('bystander', map('never-applied')),
  ]);
  const stale = await scene.createAll('doomed', [map('renewed'), map('stale'), secret('old-keys')].map(applied));

  const started = scene.start(
    'prune',
    '-f',
    fileOf(scene, desired),
    '-n',
    ns,
    '-l',
    `app=${name}`,
    '--kinds',
    'configmaps,secrets',
  );
  const race = scene.before('DELETE', stale[0], () =>
    started.then(() => recreate(scene, stale[0], applied(map('renewed')))),
  );
  const [id] = await Promise.all([started, race]);
  scene.expect(id, ['clean'], { gone: stale });
  await scene.gone(...stale);
}

export async function scheduledPrune(scene) {
  const { name, source } = scene;
  const map = (suffix) => make.configMap(SYNCED.namespace, `${name}-${suffix}`, { labels: SYNCED.labels });
  // As in GitOps, the manifest comes first. A prune that read its source before that must still spare the object.
  renameSync(fileOf(scene, [map('wanted')]), join(source, `${name}.yaml`));
  await scene.create('desired', applied(map('wanted')));
  await scene.gone(await scene.create('doomed', applied(map('stale'))));
}

export async function replaceSecret(scene) {
  const ns = await scene.sharedNamespace();
  const version = (meta) => ({ ...make.secret(ns, scene.name, { token: scene.plantSecret() }, meta), immutable: true });
  const old = await scene.create('doomed', applied(version({ finalizers: [RIVALS[0]] })));
  const wanted = cast('desired', version());
  scene.expect(await scene.start('replace', '-f', fileOf(scene, [wanted])), ['clean'], { gone: [old] });
  await scene.until('the old Secret to be deleted', () => scene.isGoing(old));
  await letGo(scene, old);
  const token = Buffer.from(wanted.stringData.token).toString('base64');
  await scene.persist('the new Secret', () => scene.ledger.holderOfName(wanted)?.data.token === token);
}

export async function replaceConfigMap(scene, { taken }) {
  const ns = await scene.sharedNamespace();
  const old = await scene.create('doomed', frozen(ns, scene.name, 'old'));
  const started = scene.start('replace', '-f', fileOf(scene, [cast('desired', frozen(ns, scene.name, 'new'))]));
  const takeName = () => scene.create('recreated', frozen(ns, scene.name, 'rival'));
  const [id] = await Promise.all([started, taken && scene.before('POST', old, () => started.then(takeName))]);
  scene.expect(id, [taken ? 'incomplete' : 'clean'], { gone: [old] });
  await scene.persist('its successor', () => scene.ledger.holderOfName(old)?.data.size === (taken ? 'rival' : 'new'));
}
