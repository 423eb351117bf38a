import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { MAX_FILE_BYTES } from '../../dist/model/text/decode.js';
import { directoryOf } from './support/scratch.js';

const MODULES = {
  readManifests: 'starters/input/manifests.js',
  readSource: 'starters/input/desired.js',
  loadConfig: 'starters/input/config.js',
  mergeKubeconfigs: 'clients/kubernetes/kubeconfig-files.js',
  createGuardCheck: 'model/plan/guards.js',
  createScopeTest: 'model/config/watcher.js',
  parseDuration: 'model/text/duration.js',
  parseSelector: 'model/kubernetes/selector.js',
};

/** What `call` gives or throws in a process with a small heap. One that spins is killed, which fails the test. */
async function inChild(heapMb, call) {
  const imports = Object.entries(MODULES)
    .filter(([name]) => call.includes(name))
    .map(([name, path]) => `import { ${name} } from '${new URL(`../../dist/${path}`, import.meta.url)}';`);
  const script = `${imports.join('')} try { console.log(${call}) } catch (error) { console.log(error.name, error.message) }`;
  const args = [`--max-old-space-size=${heapMb}`, '--input-type=module', '-e', script];
  return (await promisify(execFile)(process.execPath, args, { timeout: 100_000 })).stdout.trim();
}

function fileFullOf(unit, before = '', after = '', bytes = MAX_FILE_BYTES) {
  const count = Math.floor((bytes - before.length - after.length) / unit.length);
  const file = join(directoryOf({ 'big.yaml': before + unit.repeat(count) + after }), 'big.yaml');
  return { file: JSON.stringify(file), count };
}

const CONFIG = 'apiVersion: durable-teardown.dev/v1\nkind: Config\n';
const READERS = {
  manifest: (file) => `await readManifests([${file}])`,
  'desired list': (file) => `await readSource(${file})`,
  config: (file) => `await loadConfig(${file})`,
  kubeconfig: (file) => `mergeKubeconfigs([${file}])`,
};

test.each([
  ['manifest', 'empty lists', 256, ['[],', '[', '[]]'], /limit of 1000000 entries/],
  ['desired list', 'empty JSON values', 256, ['[]'], /limit of 1000000 entries/],
  ['manifest', 'nested lists', 768, [`${'['.repeat(40)}${']'.repeat(40)},`, '[', '[]]'], /too many keys and values/],
  ['manifest', 'numbers for keys', 768, ['{1000: 1},', '[', '[]]'], /too many keys and values/],
  ['manifest', 'escapes', 256, ['\\n', 'a: "', '"'], /one value is longer than the limit/],
  ['manifest', 'line ends', 256, ['\r'], /limit of 5000000 lines/],
  ['config', 'empty lists', 256, ['[],', '[', '[]]'], /too many keys and values/],
  ['config', 'wrong values', 512, ['1,', `${CONFIG}controllers: [`, '1]', 990_000], /controllers\[0\] must be/],
  ['kubeconfig', 'empty entries', 256, ['{},', 'users: [', '{}]'], /too many keys and values/],
  ['kubeconfig', 'more than its size allows', 256, ['#', '', '', MAX_FILE_BYTES + 1], /limit of 32 MiB/],
])(
  'a %s full of %s is refused within a heap of %i MB',
  async (kind, _, heapMb, content, message) => {
    const answer = await inChild(heapMb, READERS[kind](fileFullOf(...content).file));
    expect(answer).toMatch(/^UsageError /);
    expect(answer).toMatch(message);
  },
  120_000,
);

test('32 MiB of compact JSON with managedFields is read within a heap of 768 MB', async () => {
  const fieldsV1 = Object.fromEntries(
    ['image', 'imagePullPolicy', 'name', 'ports', 'resources', 'terminationMessagePath'].map((key) => [`f:${key}`, {}]),
  );
  const pod = JSON.stringify({
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name: 'web-0', namespace: 'shop', managedFields: [{ manager: 'kubectl', fieldsV1 }] },
    spec: { containers: [{ name: 'web', image: 'example.com/shop/web:1.2.3', ports: [{ containerPort: 80 }] }] },
  });
  const { file, count } = fileFullOf(`${pod},`, '{"kind":"List","items":[', `${pod}]}`);
  expect(await inChild(768, `(await readManifests([${file}])).length`)).toBe(String(count + 1));
}, 120_000);

test('patterns, durations and selectors that invite backtracking get their answer', async () => {
  const globs = ['*a*a*a*a*a*a*a*a*a*a*b', `${'{a,*}'.repeat(40)}b`, `${'('.repeat(30)}*a${')+'.repeat(30)}b`];
  const answers = await inChild(
    128,
    `JSON.stringify([
      ${JSON.stringify(globs)}.flatMap((glob) => ['a', 'b'].map((last) => {
        const name = 'a'.repeat(252) + last;
        const object = { type: { group: '', kind: 'Pod', plural: 'pods' }, uid: 'u', namespace: name, name, labels: {}, annotations: {} };
        const verdict = createGuardCheck({ protectedNamespaces: [], protectedObjects: [{ name: glob }] })(object);
        return [verdict !== undefined, createScopeTest({ namespaces: [glob] })(object)].join();
      })),
      parseDuration('1'.repeat(2e6)),
      parseSelector(','.repeat(1e6)),
    ])`,
  );
  expect(JSON.parse(answers)).toEqual([globs.flatMap(() => ['false,false', 'true,true']), null, null]);
}, 120_000);
