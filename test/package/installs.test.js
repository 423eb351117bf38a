import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, realpathSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import * as make from '../lab/fixtures.js';
import { startLab } from '../lab/index.js';
import { CHECKOUT, commitCheckout, install, pack } from '../lab/installing.js';
import { installWidgetOperator, widgetCrd } from '../lab/operator.js';
import { createAndDelete, suggestion } from '../lab/stuck.js';
import { newNamespace } from '../lab/namespaces.js';
import { untilBlocked, untilEnded } from '../lab/teardowns.js';
import { findTools } from '../lab/tools.js';

// An install from git builds the product, which the checkout has done on Node 20 already. The library's is not global.
const INSTALLS = [
  { from: 'git', node: 24 },
  { from: 'tarball', node: 20 },
];
const FINALIZER = 'example.com/nobody';

let lab;
let nodes;
let sources;
const installed = new Map();

beforeAll(async () => {
  [lab, nodes] = await Promise.all([startLab(), findTools(['node20', 'node24'])]);
  sources = { tarball: await pack(lab.dir), git: await commitCheckout(lab.dir) };
  await lab.kube.installCrd(widgetCrd);
});
afterAll(() => lab?.stop());

/** Installs once. `spawn` finds programs as a shell would, with that install and its Node first on the PATH. */
function installOf(way) {
  const name = `${way.from}-${way.node}`;
  const node = nodes[`node${way.node}`];
  async function create() {
    // The product must not need its dependencies' install scripts. From git, it needs its own build.
    const flags = way.from === 'tarball' ? ['--ignore-scripts', '--engine-strict'] : [];
    const { bin, root } = await install(sources[way.from], join(lab.dir, name), { global: true, node, flags });
    const PATH = [bin, dirname(node), lab.env.PATH].join(delimiter);
    return { root, spawn: (program, args, env) => lab.spawn(program, args, { env: { PATH, ...env } }) };
  }
  if (!installed.has(name)) installed.set(name, create());
  return installed.get(name);
}

/** kubectl alone would hang on this namespace: its Widgets can go only while their operator and its Secret exist. */
async function expectOrderedDelete(spawn, flags) {
  const ns = make.uniqueName('shop');
  const operator = await installWidgetOperator(lab, { namespace: ns, cleanupMs: 200 });
  const result = await spawn('teardown', ['delete', `namespace/${ns}`, '--yes', '-o', 'json', ...flags]).exited;
  await operator.stop();
  expect(result).toMatchObject({ code: 0, json: { outcome: 'clean' } });
  expect([...operator.external]).toEqual([]);
  expect(await lab.kube.get(make.namespace(ns))).toBeUndefined();
}

describe.each(INSTALLS)('installed from $from on Node $node', (way) => {
  test.concurrent('its worker tears a namespace down in order', async () => {
    const { root, spawn } = await installOf(way);
    expect(realpathSync(root).startsWith(lab.dir)).toBe(true);
    expect((await spawn('node', ['--version']).exited).stdout).toMatch(new RegExp(`^v${way.node}\\.`));

    // In a Temporal namespace of its own, no other install's worker can do the work.
    const flags = ['--temporal-namespace', `${way.from}-${way.node}`];
    expect(await lab.temporal(['operator', 'namespace', 'create', '--namespace', flags[1]])).toMatchObject({ code: 0 });
    const worker = spawn('teardown', ['worker', ...flags]);
    await worker.waitForOutput(/worker ready/);
    await expectOrderedDelete(spawn, flags);
    expect(await worker.kill()).toMatchObject({ code: 0 });
  });
});

describe('the package', () => {
  const [, fromTarball] = INSTALLS;

  test.concurrent.each(INSTALLS)('local mode tears a namespace down on Node $node', async (way) => {
    const { spawn } = await installOf(way);
    const state = { XDG_STATE_HOME: join(lab.dir, `state-${way.node}`), TEMPORAL_ADDRESS: undefined };
    await expectOrderedDelete((program, args) => spawn(program, args, state), []);
  });

  test.concurrent('kubectl runs it as a plugin, and what that suggests can be pasted', async () => {
    const { spawn } = await installOf(fromTarball);
    const plugin = (...args) => spawn('kubectl', ['teardown', ...args]).exited;
    const { stdout: help } = await plugin('delete', '--help');
    expect(help).toMatch(/^Usage: kubectl teardown delete /);
    expect(help).toContain('\n  kubectl teardown delete namespace/shop\n');

    const ns = await newNamespace(lab, 'plugin');
    const held = await createAndDelete(lab, make.configMap(ns, 'held', { finalizers: [FINALIZER] }));
    const explained = await plugin('explain', 'configmap/held', '-n', ns);
    expect(explained).toMatchObject({ code: 2, stdout: expect.stringMatching(/^ +kubectl teardown delete /m) });

    const worker = spawn('teardown', ['worker']);
    await worker.waitForOutput(/worker ready/);
    const started = await plugin(
      'delete',
      'configmap/held',
      '-n',
      ns,
      '--stuck-after',
      '1s',
      '--yes',
      '--no-wait',
      '-o',
      'json',
    );
    expect(started.stderr).toContain(`kubectl teardown abort ${started.json.handle}`);
    await untilBlocked(lab, started.json.id);
    const { blockers } = (await plugin('status', started.json.id, '-o', 'json')).json;
    const release = suggestion(blockers[0], /^kubectl teardown release /);
    expect(await spawn('sh', ['-c', release.replace('say why', 'checked by hand')]).exited).toMatchObject({ code: 0 });
    expect(await untilEnded(lab, started.json.id)).toMatchObject({ outcome: 'forced' });
    expect(await lab.kube.get(held)).toBeUndefined();
    await worker.kill();
  });

  test('it holds the build, the schema, the changelog, the docs, the examples and deploy/, and nothing else', () => {
    const paths = execFileSync('tar', ['-tzf', sources.tarball], { encoding: 'utf8', maxBuffer: 2 ** 24 }).match(
      /(?<=^package\/).+/gm,
    );
    const tops = [...new Set(paths.map((path) => path.split('/')[0]))];
    expect(tops.sort().join(' ')).toBe(
      'CHANGELOG.md LICENSE README.md config.schema.json deploy dist docs examples node_modules package.json',
    );
    expect(paths).toEqual(
      expect.arrayContaining(['dist/workflow-bundle.js', 'deploy/Chart.yaml', 'deploy/prometheus/alerts.yaml']),
    );
    expect(paths.filter((path) => path.startsWith('dist/') && !/\.(js|d\.ts|json)$/.test(path))).toEqual([]);
  });
});

test.each(INSTALLS)('from $from on Node $node, the AWS SDK is the one that the lock file names', async (way) => {
  const { root, spawn } = await installOf(way);
  const { packages } = JSON.parse(readFileSync(join(CHECKOUT, 'package-lock.json'), 'utf8'));
  const locked = Object.keys(packages).filter((path) => /node_modules\/@(aws|aws-sdk|smithy)\/[^/]+$/.test(path));
  const versionIn = (path) => JSON.parse(readFileSync(join(root, path, 'package.json'), 'utf8')).version;
  expect(locked).toContain('node_modules/@smithy/core');
  expect(locked.map(versionIn)).toEqual(locked.map((path) => packages[path].version));

  // Only an AWS rule loads the SDK, so no other test would notice a part that is missing.
  const clients = readdirSync(join(root, 'node_modules/@aws-sdk')).filter((name) => name.startsWith('client-'));
  const loading = clients.flatMap((name) => ['--require', join(root, 'node_modules/@aws-sdk', name)]);
  expect(await spawn('node', [...loading, '--eval', '0']).exited).toMatchObject({ code: 0 });
});
