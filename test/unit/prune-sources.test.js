import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { whyNotApplied } from '../../dist/activities/prune/applied.js';
import { keyOfManifest, keysOfObject, whyNotNominating } from '../../dist/model/prune/objects.js';
import { readSource } from '../../dist/starters/input/desired.js';
import { deployment, secret } from '../lab/fixtures.js';
import { applied, OURS } from '../lab/pruning.js';
import { directoryOf } from './support/scratch.js';

const SECRET = JSON.stringify(secret('shop', 'db', { password: 'hunter2' }));
const list = (rest) => JSON.stringify({ apiVersion: 'v1', kind: 'List', ...rest });

test('a source yields identities and nothing else', async () => {
  const dir = directoryOf({ 'a.json': SECRET, 'b.yaml': '# nothing was rendered here\n---\n' });
  const objects = [{ apiVersion: 'v1', kind: 'Secret', namespace: 'shop', name: 'db' }];
  expect(await readSource(dir)).toEqual([{ part: dir, objects }]);
});

test('an empty directory, and a blank file among others, are each an empty source', async () => {
  expect(await readSource(directoryOf({}))).toMatchObject([{ objects: [] }]);
  const dir = directoryOf({ 'a.json': SECRET, 'b.yaml': '\n' });
  expect((await readSource(dir))[1]).toEqual({ part: join(dir, 'b.yaml'), objects: [] });
});

test.each([
  ['null', 'null'],
  [`${SECRET}\n---\n~\n`, 'null'],
  [list({ items: null }), 'items are null'],
  [list({ items: [null] }), 'null'],
  [list({ items: [], metadata: { continue: 'more' } }), 'one page'],
  [SECRET.slice(0, -9), 'not valid'],
])('the source %j is incomplete', async (text, why) => {
  await expect(readSource(directoryOf({ 'a.json': SECRET, 'b.yaml': text }))).rejects.toThrow(why);
});

const named = (name) => JSON.stringify(secret('shop', name, {}));

test("dot-named manifests are desired, and other tools' dot-files are passed over", async () => {
  const dir = directoryOf({
    'a.json': named('plain'),
    '.b.yaml': named('dot-file'),
    'sub/.c/d.yml': list({ items: [JSON.parse(named('dot-folder'))] }),
    '.git/e.yaml': named('in-git'),
    '.github/workflows/ci.yaml': 'jobs:\n  run: |\n    apiVersion: v1\n',
    '.eslintrc.json': '{ // not even JSON\n "rules": [',
    '.kind.yaml': 'apiVersion: kind.x-k8s.io/v1alpha4\nkind: Cluster\n',
    '.cache/Chart.yaml': 'apiVersion: v2\nname: chart\n',
    '._a.json': Buffer.from([0, 5, 22, 7, 255]),
  });
  symlinkSync('nowhere', join(dir, '.#a.json'));
  const parts = await readSource(dir);
  expect(parts.map(({ objects }) => objects.map(({ name }) => name))).toEqual([['plain', 'dot-file', 'dot-folder']]);
});

test('a mounted ConfigMap is read once', async () => {
  const dir = directoryOf({ '..2026_01_02_03_04_05.6/a.json': SECRET });
  symlinkSync('..2026_01_02_03_04_05.6', join(dir, '..data'));
  symlinkSync('..data/a.json', join(dir, 'a.json'));
  expect(await readSource(dir)).toMatchObject([{ objects: [{ name: 'db' }] }]);
});

test('a dot-named manifest that is cut short stops the prune', async () => {
  await expect(readSource(directoryOf({ 'a.json': SECRET, '.b.json': SECRET.slice(0, -9) }))).rejects.toThrow(
    '.b.json',
  );
});

test('a directory with nothing left but dot-files is still an empty source', async () => {
  expect(await readSource(directoryOf({ '.a.json': SECRET }))).toMatchObject([{ objects: [{}] }, { objects: [] }]);
});

const type = { group: 'apps', version: 'v1', kind: 'Deployment', plural: 'deployments', namespaced: true };

test.each([
  ['another version', { apiVersion: 'apps/v1beta2' }, 'shop', true],
  ['the group that the kind has left', { apiVersion: 'extensions/v1beta1' }, 'shop', true],
  ['a misspelt kind', { kind: 'Deploymnet' }, 'shop', true],
  ['no namespace, where any could be meant', {}, '*', true],
  ['another namespace', { namespace: 'other' }, 'shop', false],
  ['another name', { name: 'api' }, 'shop', false],
])('a manifest with %s protects the object, or not', (_, difference, namespace, expected) => {
  const manifest = { apiVersion: 'apps/v1', kind: 'Deployment', name: 'web', ...difference };
  const key = keyOfManifest(manifest, { types: [{ type }] }, namespace);
  expect(keysOfObject({ type, namespace: 'shop', name: 'web' }).includes(key)).toBe(expected);
});

test('a copy of an applied object in another namespace was not applied as itself', () => {
  const { metadata } = applied(deployment('shop', 'web', OURS));
  const judge = (namespace) =>
    whyNotApplied(type, { metadata: { ...metadata, namespace } }, { labels: ['app'], fieldManagers: [] });
  expect(judge('shop')).toBeUndefined();
  expect(judge('mirror')).toContain('copied');
});

test('a selector that requires no label is turned down', () => {
  expect(whyNotNominating('app!=x,!tier')).toContain('must require a label');
  expect(whyNotNominating('app in (x,y),!tier')).toBeUndefined();
});
