import * as make from '../lab/fixtures.js';
import { startLab, until } from '../lab/index.js';
import { reservePorts } from '../lab/ports.js';
import { policy, route, target } from '../lab/routes.js';
import { productWrites } from '../lab/teardowns.js';
import { installPresetCrds, logOf, runsFor, startWatcher, writeConfig } from '../lab/watching.js';

const rules = [{ preset: 'vitistack-security-policy', kinds: ['httproutes'] }];
let lab, kube, config;

beforeAll(async () => {
  lab = await startLab();
  kube = lab.kube;
  config = writeConfig(lab, { rules, watcher: { watchFor: '1s', discoverEvery: '300ms' } });
  await lab.startWorker();
});
afterAll(() => lab?.stop());

async function routeWithPolicy() {
  const ns = (await kube.create(make.namespace(make.uniqueName('ns')))).metadata.name;
  const [web, own] = await Promise.all(
    [route(ns, 'web'), policy(ns, 'httproute-web', [target('web')])].map(kube.create),
  );
  return { ns, web, own };
}

async function expectCleanedUp({ web, own }) {
  await kube.gone(web);
  expect(await kube.get(own)).toBeUndefined();
}

test('a kind that is not installed is a warning, and is picked up when it appears', async () => {
  const watcher = await startWatcher(lab, config);
  expect(logOf(watcher).filter(({ level }) => level === 'warn')).toContainEqual(
    expect.objectContaining({ kind: 'httproutes' }),
  );
  await installPresetCrds(lab);
  const pair = await routeWithPolicy();
  await kube.delete(pair.web);
  await expectCleanedUp(pair);
  await watcher.kill('SIGTERM');
});

test('a dry run only logs, and a watcher picks up what was deleted while none ran', async () => {
  const pair = await routeWithPolicy();
  await kube.delete(pair.web);
  const dry = await startWatcher(lab, config, ['--dry-run'], { env: { TEMPORAL_ADDRESS: undefined } });
  await dry.waitForOutput(/would start a workflow/);
  await dry.kill('SIGTERM');
  expect(logOf(dry)).toContainEqual(expect.objectContaining({ object: `HTTPRoute ${pair.ns}/web` }));
  expect([await runsFor(lab, pair.web), productWrites(lab, pair.ns)]).toEqual([[], []]);

  const watcher = await startWatcher(lab, config);
  await expectCleanedUp(pair);
  await watcher.kill('SIGTERM');
});

describe('through a faulty connection', () => {
  let proxy, watcher, port;
  const isWatch = ({ query }) => query.get('watch') === 'true';
  const isList = ({ path, query }) => path.endsWith('/httproutes') && !query.has('watch');
  const readiness = async () => (await fetch(`http://127.0.0.1:${port}/readyz`)).status;
  const expired = { kind: 'Status', code: 410, reason: 'Expired', message: 'too old resource version' };

  beforeAll(async () => {
    const { ports, release } = await reservePorts(['health']);
    lab.onStop(release);
    [proxy, port] = [await lab.startProxy(), ports.health];
    watcher = await startWatcher(lab, config, ['--kubeconfig', proxy.kubeconfig, '--health-port', String(port)]);
  });
  afterAll(() => watcher?.kill('SIGTERM'));

  test.each([
    ['a status', (reply) => reply(410, expired)],
    ['an event', (reply) => reply(200, `${JSON.stringify({ type: 'ERROR', object: expired })}\n`)],
  ])('a deletion that was missed is found after a 410 as %s', async (_, answer) => {
    const pair = await routeWithPolicy();
    const lists = proxy.requests.filter(isList).length;
    let deleted;
    // No watch ever gets through, so only a list can show the deletion.
    const rule = proxy.intercept(isWatch, async (_request, { reply }) => {
      await (deleted ??= kube.delete(pair.web));
      answer(reply);
    });
    await expectCleanedUp(pair);
    rule.remove();
    expect(proxy.requests.filter(isList).length).toBeGreaterThan(lists);
  });

  test('a stale event about a name starts nothing for the new object of that name', async () => {
    const [pair, marker] = await Promise.all([routeWithPolicy(), routeWithPolicy()]);
    const stale = { ...pair.web.metadata, uid: 'an-earlier-object', deletionTimestamp: '2020-01-01T00:00:00Z' };
    const event = `${JSON.stringify({ type: 'MODIFIED', object: { metadata: stale } })}\n`;
    proxy.intercept(isWatch, (_, { reply }) => reply(200, event + event), { times: 1 });
    await until('a direct read', () => proxy.requests.some(({ path }) => path.endsWith(`/${pair.ns}/httproutes/web`)));
    await kube.delete(marker.web);
    await expectCleanedUp(marker);
    expect([await runsFor(lab, { metadata: stale }), productWrites(lab, pair.ns)]).toEqual([[], []]);
  });

  test('a watch that goes silent is noticed', async () => {
    const pair = await routeWithPolicy();
    const silence = proxy.intercept(isWatch, () => new Promise(() => {}), { times: 1 });
    await until('the watch to hang', () => silence.hits === 1);
    await kube.delete(pair.web);
    await expectCleanedUp(pair);
    expect(logOf(watcher)).toContainEqual(expect.objectContaining({ error: 'The watch went silent' }));
  });

  test('readiness follows the API server through a restart', async () => {
    const pair = await routeWithPolicy();
    await until('readiness', async () => (await readiness()) === 200);
    await lab.killApiServer();
    await until('readiness to end', async () => (await readiness()) === 503);
    expect((await fetch(`http://127.0.0.1:${port}/healthz`)).status).toBe(200);
    await lab.startApiServer();
    await until('readiness', async () => (await readiness()) === 200);
    await until('the route to be served', () => kube.delete(pair.web).then(() => true));
    await expectCleanedUp(pair);
  });

  test('a deletion during an outage of Temporal is cleaned up afterwards', async () => {
    const pair = await routeWithPolicy();
    await lab.killTemporal();
    await kube.delete(pair.web);
    await until('the watcher to try', () =>
      proxy.requests.some(({ path }) => path.endsWith(`/${pair.ns}/httproutes/web`)),
    );
    await lab.startTemporal();
    await expectCleanedUp(pair);
  });
});
