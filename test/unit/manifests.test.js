import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { symlinkSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { MAX_FILE_BYTES } from '../../dist/model/text/decode.js';
import { MAX_ALIASES } from '../../dist/model/yaml/parse.js';
import { readManifests } from '../../dist/starters/input/manifests.js';
import { directoryOf, scratch } from './support/scratch.js';

const read = (content) => readManifests([join(directoryOf({ 'm.yaml': content }), 'm.yaml')]);
const names = (manifests) => manifests.map(({ kind, name }) => `${kind}/${name}`);
const lines = (manifests) => manifests.map(({ where }) => Number(where.split(':').at(-1)));
const yaml = (name, more = '') => `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: ${name}\n${more}`;
const object = (name) => ({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name } });
const json = (value) => JSON.stringify(value, null, '\t');
const utf16 = (content) => Buffer.from(content, 'utf16le');
const usageError = (message) => ({ name: 'UsageError', message: expect.stringMatching(message) });
const TWO = `${yaml('a')}---\n${yaml('b')}`;

test.each([
  ['a byte order mark', `\uFEFF${TWO}`],
  ['a byte order mark on each joined part', `\uFEFF${yaml('a')}\uFEFF---\n${yaml('b')}`],
  ['CRLF', TWO.replaceAll('\n', '\r\n')],
  ['UTF-16 LE', utf16(`\uFEFF${TWO}`)],
  ['UTF-16 BE', utf16(`\uFEFF${TWO}`).swap16()],
  ['a replacement character of its own', `# \uFFFD\n${TWO}`],
  ['empty documents', `---\n# nothing\n---\n${TWO}---\n---\nnull\n`],
  ['joined JSON', `${json(object('a'))}\n${JSON.stringify(object('b'))}`],
  ['JSON between separators', `${json(object('a'))}\n---\n${json(object('b'))}`],
  ['a JSON array', json([object('a'), object('b')])],
  ['nested lists', json({ kind: 'List', items: [object('a'), { kind: 'List', items: [object('b')] }] })],
  ['a typed list', 'apiVersion: v1\nkind: ConfigMapList\nitems:\n- metadata: {name: a}\n- metadata: {name: b}\n'],
  ['merge keys', `kind: List\nitems:\n- &a ${JSON.stringify(object('a'))}\n- <<: *a\n  metadata: {name: b}\n`],
])('a file with %s gives the same objects as a clean one', async (_, content) => {
  expect((await read(content)).map(({ body }) => body)).toEqual([object('a'), object('b')]);
});

test('each object knows the line on which it starts', async () => {
  expect(lines(await read(`# one\n\n${yaml('a')}---\n# two\n${yaml('b')}`))).toEqual([3, 9]);
  expect(lines(await read(`kind: List\nitems:\n${`- ${JSON.stringify(object('a'))}\n\n`.repeat(2)}`))).toEqual([3, 5]);
  expect(lines(await read(`${JSON.stringify(object('a'))}\n`.repeat(2)))).toEqual([1, 2]);
});

test('values mean what they mean to kubectl', async () => {
  const [{ body }] = await read(yaml('a', 'spec: {mode: 0644, a: yes, b: 2026-01-31, c: 1:30, d: 1e3, e: "012"}'));
  expect(body.spec).toEqual({ mode: 420, a: true, b: '2026-01-31', c: '1:30', d: 1000, e: '012' });
});

test('a named object whose kind ends in List is not a list', async () => {
  expect(names(await read('apiVersion: a.b/v1\nkind: AllowList\nmetadata: {name: a}\nitems: [x]'))).toEqual([
    'AllowList/a',
  ]);
});

test('repeated labels and templates inside values are accepted', async () => {
  expect(
    await read(yaml('a', '  labels: {name: x, name: z}\ndata:\n  alert: |\n    {{ $labels.job }}\n')),
  ).toHaveLength(1);
});

test.each([
  ['a number for a name', yaml('012'), /m\.yaml:4: metadata.name .* number.* quotes/],
  ['a boolean for a namespace', yaml('a', '  namespace: no'), /:5: metadata.namespace .* boolean/],
  ['a misspelt namespace key', yaml('a', '  namepsace: shop'), /:5: .*Did you mean "namespace"/],
  ['a namespace outside metadata', yaml('a', 'namespace: shop'), /:5: namespace belongs under metadata/],
  ['an invisible character in a name', yaml('a\u200B'), /:4: metadata.name must be/],
  ['no kind', 'apiVersion: v1\nKind: Pod\n', /:2: kind is missing.*"Kind"/],
  ['no apiVersion', 'kind: Pod\n', /:1: apiVersion is missing/],
  ['no name', yaml(''), /:4: metadata.name is missing/],
  ['only generateName', yaml('a').replace('name', 'generateName'), /:4: generateName/],
  ['two names', yaml('a', '  name: b'), /:5: metadata.name appears twice/],
  ['two names in JSON', json(object('a')).replace('"a"', '"a",\n"name": "b"'), /:6: metadata.name appears twice/],
  ['a missing separator', yaml('a') + yaml('b'), /:5: apiVersion appears twice.*---/],
  ['a Helm value', yaml('a', 'spec:\n  replicas: {{ .Values.n }}'), /:6: .*template/],
  ['a Helm condition', `{{- if .Values.on }}\n${yaml('a')}{{- end }}`, /:\d: .*template/],
  ['a shell variable', yaml('app-${STAGE}'), /:4: .*template/],
  ['Latin-1', Buffer.from(yaml('a', '# café'), 'latin1'), /:5: not valid UTF-8/],
  ['UTF-16 without a byte order mark', utf16(TWO), /:1: not valid UTF-8/],
  ['UTF-16 that is cut off', utf16(`\uFEFF${yaml('a')}#`).subarray(0, -1), /:5: .*Save the file as UTF-8/],
  ['nothing but comments', '# nothing\n---\n', /m\.yaml: no Kubernetes objects/],
  ['JSON that is cut off', `${json(object('a'))}\n{"kind":`, /:8: not valid YAML or JSON/],
  ['an alias of itself', yaml('a', 'spec: &a\n  again: *a'), /:6: .*contains it/],
  ['too many aliases', yaml('a', `a: &a x\nb: [${'*a,'.repeat(MAX_ALIASES + 1)}]`), /limit of 10000 YAML aliases/],
])('a file with %s is refused with its line and cause', async (_, content, message) => {
  await expect(read(content)).rejects.toMatchObject(usageError(message));
});

test.each([
  (level) => ` [${`*a${level},`.repeat(9)}]`,
  (level) => `\n  - *a${level}`.repeat(9),
  (level) => `\n  -\n    *a${level}`.repeat(9),
])('aliases that multiply are refused before they are expanded (%#)', async (nine) => {
  const levels = Array.from({ length: 12 }, (_, level) => `a${level + 1}: &a${level + 1}${nine(level)}\n`);
  await expect(read(yaml('a', `a0: &a0 x\n${levels.join('')}`))).rejects.toMatchObject(usageError(/expand to more/));
});

test.each([
  '*hunter2',
  '!hunter2 x',
  '!hunter2!x y',
  '"hunter2',
  '[hunter2',
  'hunter2: x: y',
  '@hunter2',
  '!!binary hunter2!',
])('a syntax error near %s never quotes the file', async (value) => {
  const error = await read(yaml('a', `stringData:\n  password: ${value}\n`)).catch((thrown) => thrown);
  expect(error).toMatchObject(usageError(/m\.yaml:6: not valid YAML/));
  expect(error.stack).not.toContain('hunter2');
});

test('a directory is read recursively and in order, past hidden entries and symbolic link loops', async () => {
  const directory = directoryOf({
    'c.YML': yaml('c'),
    'a.json': json(object('a')),
    'b/b.yaml': yaml('b'),
    'empty.yaml': '',
    'README.md': '*',
    '.git/x.yaml': '*',
  });
  symlinkSync(directory, join(directory, 'b/up'));
  symlinkSync('loop', join(directory, 'loop'));
  expect(names(await readManifests([directory]))).toEqual(['ConfigMap/a', 'ConfigMap/b', 'ConfigMap/c']);
});

test.each([
  ['a kustomization', () => directoryOf({ 'a.yaml': TWO, 'kustomization.yaml': '' }), /kubectl kustomize/],
  ['a Helm chart', () => directoryOf({ 'Chart.yaml': '' }), /Helm chart/],
  ['an empty directory', () => directoryOf({}), /no \.yaml/],
  ['a missing file', () => join(scratch, 'absent.yaml'), /absent\.yaml: no such file/],
  ['a URL', () => 'https://127.0.0.1/a.yaml', /does not fetch URLs/],
])('%s is refused even beside a good source', async (_, source, message) => {
  await expect(readManifests([directoryOf({ 'a.yaml': TWO }), source()])).rejects.toMatchObject(usageError(message));
});

test('a file past the size limit is refused', async () => {
  const directory = directoryOf({ 'a.yaml': TWO });
  truncateSync(join(directory, 'a.yaml'), MAX_FILE_BYTES + 1);
  await expect(readManifests([directory])).rejects.toMatchObject(usageError(/limit of 32 MiB/));
});

test('an alias stands for a list or mapping in every style of writing it', async () => {
  const anchors = 'a: &a [[1]]\nb: &b\n  - &c {k: 1}\n  - &d\n    k: [2]\ne:\n  &e\n  k: &f []\ng:\n- &g [3]\n';
  const [{ body }] = await read(yaml('a', `${anchors}all: [*a, *b, *c, *d, *e, *f, *g]`));
  expect(body.all).toEqual([[[1]], [{ k: 1 }, { k: [2] }], { k: 1 }, { k: [2] }, { k: [] }, [], [3]]);
});

test('thirty thousand objects are read from one file', async () => {
  const content = Array.from({ length: 30_000 }, (_, index) => yaml(`c${index}`)).join('---\n');
  expect(await read(content)).toHaveLength(30_000);
});

async function readPiped(chunks) {
  const module = new URL('../../dist/starters/input/manifests.js', import.meta.url);
  const script = `import('${module}').then((m) => m.readManifests(['-'])).then((all) => all[1].where, (e) => e.message).then(console.log)`;
  const child = spawn(process.execPath, ['-e', script]);
  Readable.from(chunks).pipe(child.stdin.on('error', () => {}));
  const [output] = await Promise.all([text(child.stdout), once(child, 'exit')]);
  return output.trim();
}

test('standard input is decoded like a file', async () => {
  expect(await readPiped([utf16(`\uFEFF${TWO}`)])).toBe('<stdin>:6');
});

test('standard input that never ends is refused at the limit', async () => {
  function* endless() {
    for (;;) yield Buffer.alloc(1 << 20, '#');
  }
  expect(await readPiped(endless())).toMatch(/<stdin>: larger than the limit/);
});
