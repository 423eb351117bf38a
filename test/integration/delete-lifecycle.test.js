import { planDigest } from '../../dist/model/plan/digest.js';
import { DEFAULT_TIMING } from '../../dist/model/execution/protocol.js';
import { handleOf } from '../../dist/model/execution/handles.js';
import * as make from '../lab/fixtures.js';
import { startLab, until } from '../lab/index.js';
import { newNamespace } from '../lab/namespaces.js';
import { announcedId, histories, productWrites, startTeardown, untilBlocked, untilEnded } from '../lab/teardowns.js';

const [OURS, OTHER] = ['example.com/ours', 'example.com/other'];
let lab;

beforeAll(async () => {
  lab = await startLab();
});
afterAll(() => lab?.stop());

const finalizersOf = async (object) => (await lab.kube.get(object)).metadata.finalizers;
const realPatchesIn = (ns) => productWrites(lab, ns).filter(({ verb, dryRun }) => verb === 'patch' && !dryRun);

test('without a worker the command warns and waits, and goes on when one comes', async () => {
  const ns = await newNamespace(lab, 'unserved');
  const object = await lab.kube.create(make.configMap(ns, 'settings'));
  const command = lab.spawnTeardown(['delete', 'cm/settings', '-n', ns, '--yes']);
  await command.waitForOutput(`warning: No worker polls teardown:${lab.clusterId}`);
  expect(await lab.kube.get(object)).toBeDefined();

  await lab.startWorker();
  expect(await command.exited).toMatchObject({ code: 0, stdout: expect.stringMatching(/^clean: .* 1 of 1 object/) });
});

describe('with a worker', () => {
  test.concurrent('Ctrl-C leaves the teardown open, and attaching with --release-finalizer forces it', async () => {
    const ns = await newNamespace(lab, 'attach');
    const object = await lab.kube.create(make.configMap(ns, 'held', { finalizers: [OURS] }));
    const args = ['delete', 'cm/held', '-n', ns, '--yes', '--stuck-after', '1s', '--address', lab.temporalAddress];
    const first = lab.spawnTeardown(args);
    const id = await announcedId(first);
    await first.waitForOutput(/finalizer-pending/);

    const { code, stderr } = await first.kill('SIGINT');
    expect(code).toBe(2);
    expect(stderr).toMatch(/still open.*\n.*run the same command/);
    expect(stderr).toContain(`teardown abort ${handleOf(id)} --address ${lab.temporalAddress}`);
    const [status, list] = await Promise.all([
      lab.teardown(['status', id, '-o', 'json']),
      lab.teardown(['list', '-n', ns]),
    ]);
    expect([status.code, status.json]).toMatchObject([0, { outcome: 'blocked', blockers: [{ finalizer: OURS }] }]);
    expect(list.stdout).toMatch(new RegExp(`^PHASE.*\nblocked +finalizer-pending .* ${handleOf(id)}\n$`));

    const second = await lab.teardown([...args, '--release-finalizer', OURS, '-o', 'json']);
    expect([second.code, second.json.id, second.json.outcome]).toEqual([0, id, 'forced']);
    expect(second.json.receipt.decisions).toMatchObject([
      { action: 'allow-release', finalizer: OURS },
      { action: 'release', finalizer: OURS, uids: [object.metadata.uid], mayLeak: expect.any(String) },
    ]);
    expect(await lab.kube.get(object)).toBeUndefined();
  });

  test.concurrent('--release-finalizer waits for --stuck-after, so a controller that is in time wins', async () => {
    const ns = await newNamespace(lab, 'patient');
    const object = await lab.kube.create(make.configMap(ns, 'held', { finalizers: [OURS] }));
    const id = await startTeardown(lab, ['cm/held', '-n', ns, '--release-finalizer', OURS]);
    await until('the wait to begin', async () => JSON.stringify(await histories(lab, id)).includes('waitUntilGone'));
    expect(await finalizersOf(object)).toEqual([OURS]);

    await lab.kube.patch(object, { metadata: { finalizers: null } });
    expect((await untilEnded(lab, id)).outcome).toBe('clean');
    expect(realPatchesIn(ns)).toEqual([]);
  });

  test.concurrent('--release-finalizer takes only that name, from more objects than one report lists', async () => {
    const ns = await newNamespace(lab, 'many');
    const labels = { app: 'old' };
    const [both, outsider] = await lab.kube.createAll([
      make.configMap(ns, 'both', { labels, finalizers: [OTHER, OURS] }),
      make.configMap(ns, 'outsider', { finalizers: [OURS] }),
      ...Array.from({ length: 120 }, (_, index) => make.configMap(ns, `held-${index}`, { labels, finalizers: [OURS] })),
    ]);
    await lab.kube.delete(outsider);

    const flags = ['--stuck-after', '1s', '--release-finalizer', OURS];
    const id = await startTeardown(lab, ['configmaps', '-n', ns, '-l', 'app=old', ...flags]);
    await until('all but one to go', async () => {
      const left = await lab.kube.list('v1', 'ConfigMap', { namespace: ns, labelSelector: 'app=old' });
      return left.length === 1 && left[0].metadata.finalizers.length === 1;
    });
    await untilBlocked(lab, id, 'finalizer-pending');
    expect([await finalizersOf(both), await finalizersOf(outsider)]).toEqual([[OTHER], [OURS]]);

    await lab.kube.patch(both, { metadata: { finalizers: null } });
    const { outcome, receipt } = await untilEnded(lab, id);
    expect([outcome, receipt.counts]).toMatchObject(['forced', { deleted: 121, released: 121 }]);
  });

  test.concurrent("Kubernetes' own finalizers are not released, even when a request names one", async () => {
    const ns = await newNamespace(lab, 'protective');
    const protection = 'kubernetes.io/pvc-protection';
    const [claim] = await lab.kube.createAll([
      make.claim(ns, 'data'),
      make.pod(ns, 'user', { claim: 'data', nodeName: 'somewhere' }),
    ]);
    const refused = await lab.teardown(['delete', 'pvc/data', '-n', ns, '--yes', '--release-finalizer', protection]);
    expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining('is never removed') });

    const type = { group: '', version: 'v1', kind: 'PersistentVolumeClaim', plural: 'persistentvolumeclaims' };
    const page = pageOf(type, ns, [claim]);
    const id = await seal(ns, [page], { inline: page }, { permits: [{ finalizer: protection, by: 'a script' }] });
    await untilBlocked(lab, id, 'volume-in-use');
    expect(realPatchesIn(ns)).toEqual([]);
    await lab.temporalClient().workflow.getHandle(id).signal('abort');
    expect((await untilEnded(lab, id)).receipt.leftovers).toMatchObject([{ finalizers: [protection] }]);
    // The one patch is the mark of the abort.
    expect(realPatchesIn(ns)).toHaveLength(1);
    expect((await lab.kube.get(claim)).metadata).toMatchObject({
      finalizers: [protection],
      annotations: { 'durable-teardown.dev/aborted.adopt': expect.any(String) },
    });
  });

  test.concurrent('a plan too large for one payload goes in pages, and each page ends with its fates', async () => {
    const ns = await newNamespace(lab, 'pages');
    const labels = { app: 'old' };
    const nameOf = (index) => `${String(index).padStart(4, '0')}-${'x'.repeat(240)}`;
    const objects = await lab.kube.createAll(
      Array.from({ length: 1000 }, (_, index) =>
        make.configMap(ns, nameOf(index), { labels, finalizers: index === 0 ? [OURS] : [] }),
      ),
    );
    const id = await startTeardown(lab, ['configmaps', '-n', ns, '-l', 'app=old']);
    await lab.kube.delete(objects[999]);
    await lab.kube.create(make.configMap(ns, nameOf(999)));
    await lab.kube.patch(objects[0], { metadata: { finalizers: null } });
    expect((await untilEnded(lab, id)).receipt.counts).toMatchObject({ planned: 1000, deleted: 999, replaced: 1 });

    const [{ events }] = await histories(lab, id);
    const [input] = events[0].workflowExecutionStartedEventAttributes.input.payloads;
    const { pagePrefix, pages } = JSON.parse(Buffer.from(input.data)).plan.contents;
    expect(pages).toBe(2);
    const results = await Promise.all([1, 2].map((n) => lab.temporalClient().workflow.result(`${pagePrefix}${n}`)));
    expect(results.map(({ fates }) => fates).join('')).toBe(`${'d'.repeat(999)}r`);
  });

  test.concurrent('a teardown whose history fills up goes on in new runs, with all that it knew', async () => {
    const ns = await newNamespace(lab, 'runs');
    const object = await lab.kube.create(make.configMap(ns, 'held', { finalizers: [OURS, OTHER] }));
    const page = pageOf(CONFIG_MAP, ns, [object]);
    const settings = { permits: [{ finalizer: OURS, by: 'a script' }], timing: { eventsPerRun: 12 } };
    const id = await seal(ns, [page], { inline: page }, settings);
    await until('ours to go', async () => !(await finalizersOf(object)).includes(OURS));
    await lab.kube.patch(object, { metadata: { finalizers: null } });

    const { outcome, receipt } = await untilEnded(lab, id);
    expect([outcome, receipt.counts]).toMatchObject(['forced', { deleted: 1, released: 1 }]);
    expect((await histories(lab, id)).length).toBeGreaterThan(2);
  });

  test.concurrent('running the command again checks a blocked teardown at once', async () => {
    const ns = await newNamespace(lab, 'recheck');
    const object = await lab.kube.create(make.configMap(ns, 'held', { finalizers: [OURS] }));
    const page = pageOf(CONFIG_MAP, ns, [object]);
    const id = `delete:configmap:${ns}:held:${object.metadata.uid}:${lab.clusterId}`;
    await seal(id, [page], { inline: page }, { timing: { firstRecheckMs: 300_000 } });
    await untilBlocked(lab, id);
    await lab.kube.patch(object, { metadata: { finalizers: null } });

    const { code, json } = await lab.teardown(['delete', 'cm/held', '-n', ns, '--timeout', '1m', '-o', 'json']);
    expect([code, json.id, json.outcome]).toEqual([0, id, 'clean']);
  });

  test.concurrent('a page that was never sealed expires, and can no longer be sealed', async () => {
    const { ns, object, page, pagePrefix, handle } = await handOverPage({ expiresAfterMs: 100 });
    expect(await handle.result()).toEqual({ expired: true });

    const report = await untilEnded(lab, await seal(ns, [page], { pagePrefix, pages: 1 }));
    expect(report).toMatchObject({ outcome: 'refused', refusals: [{ message: expect.stringMatching(/expired/) }] });
    expect(await lab.kube.get(object)).toEqual(object);
  });

  test.concurrent('pages that do not match the confirmed digest are refused', async () => {
    const { ns, object, pagePrefix } = await handOverPage({ expiresAfterMs: 600_000 });

    const report = await untilEnded(lab, await seal(ns, [pageOf(CONFIG_MAP, ns, [])], { pagePrefix, pages: 1 }));
    expect(report).toMatchObject({ outcome: 'refused', refusals: [{ message: expect.stringMatching(/digest/) }] });
    expect(await lab.kube.get(object)).toEqual(object);
  });
});

const CONFIG_MAP = { group: '', version: 'v1', kind: 'ConfigMap', plural: 'configmaps' };
const WAVE = 90;

function pageOf(type, namespace, stored) {
  const objects = stored.map(({ metadata }) => [metadata.name, metadata.uid]);
  return [{ type: { ...type, namespaced: true }, namespace, lane: 0, wave: WAVE, via: 'target', objects }];
}

function startWorkflow(type, workflowId, input) {
  const options = { workflowId, taskQueue: `teardown:${lab.clusterId}`, args: [input] };
  return lab.temporalClient().workflow.start(type, options);
}

async function handOverPage({ expiresAfterMs }) {
  const ns = await newNamespace(lab, 'page');
  const object = await lab.kube.create(make.configMap(ns, 'settings'));
  const [page, pagePrefix] = [pageOf(CONFIG_MAP, ns, [object]), `page:${ns}:`];
  const handle = await startWorkflow('planPage', `${pagePrefix}1`, { teardownId: ns, plan: '', page, expiresAfterMs });
  return { ns, object, page, pagePrefix, handle };
}

/** Starts a teardown as a script could, past the command's checks. */
async function seal(id, confirmedPages, contents, { permits = [], timing } = {}) {
  const lanes = [{ after: [], first: { wave: WAVE, counts: {} } }];
  await startWorkflow('teardown', id, {
    subject: { target: id, cluster: lab.clusterId, kinds: [], namespaces: [] },
    plan: { digest: planDigest(lanes, confirmedPages), total: 1, waves: [WAVE], lanes, contents },
    options: { overrideKeep: false, allowUnverified: false },
    permits,
    timing: { ...DEFAULT_TIMING, stuckAfterMs: 500, ...timing },
  });
  return id;
}
