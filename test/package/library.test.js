import { cpSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as make from '../lab/fixtures.js';
import { startLab, until } from '../lab/index.js';
import { CHECKOUT, install, pack } from '../lab/installing.js';
import { installWidgetOperator, widgetCrd } from '../lab/operator.js';
import { newNamespace } from '../lab/namespaces.js';
import { productWrites, startTeardown, untilBlocked, untilEnded } from '../lab/teardowns.js';

const FINALIZER = 'example.com/nobody';
const exists = async (object) => (await lab.kube.get(object)) !== undefined;

let lab;
let project;
let library;

beforeAll(async () => {
  lab = await startLab();
  project = join(lab.dir, 'project');
  const { root } = await install(await pack(lab.dir), project, { flags: ['--ignore-scripts'] });
  cpSync(join(root, 'examples'), project, { recursive: true });
  cpSync(new URL('consumer', import.meta.url), join(project, 'consumer'), { recursive: true });
  library = await import(join(root, 'dist/library/index.js'));
  await lab.kube.installCrd(widgetCrd);
});
afterAll(() => lab?.stop());

const runNode = (script, ...args) => lab.spawn(process.execPath, [script, ...args], { cwd: project });

async function heldConfigMap(ns, name = 'held') {
  ns ??= await newNamespace(lab, 'held');
  const held = await lab.kube.create(make.configMap(ns, name, { finalizers: [FINALIZER] }));
  return { held, request: { targets: [`configmap/${name}`], namespace: ns, stuckAfter: '1s' } };
}

async function startOwnWorker(script) {
  const worker = runNode(script);
  await worker.waitForOutput(/state: 'RUNNING'/);
  return worker;
}

const startParent = (type, taskQueue, ...args) =>
  lab.temporalClient().workflow.start(type, { taskQueue, workflowId: make.uniqueName(type), args });

// These come first: with no `teardown worker` yet, only the user's worker can do the work, and no search attribute exists.
describe("the example's worker alone", () => {
  let worker;
  beforeAll(async () => (worker = await startOwnWorker('child-teardown/worker.js')));
  afterAll(() => worker?.kill());

  test.concurrent('tears a namespace down in order, as a child of its own workflow', async () => {
    const ns = make.uniqueName('tenant');
    const operator = await installWidgetOperator(lab, { namespace: ns, cleanupMs: 200 });
    const parent = await startParent('offboardTenant', 'offboarding', ns);
    const id = await parent.result();
    await operator.stop();

    expect([...operator.external]).toEqual([]);
    expect(await exists(make.namespace(ns))).toBe(false);
    expect(worker.stdout()).toContain(`closed the account of ${ns}`);
    expect(worker.stderr()).toMatch(new RegExp(`"workflowId":"${id}".*"teardown finished"`));
    const child = await lab.temporalClient().workflow.getHandle(id).describe();
    expect(child).toMatchObject({ type: 'teardown', parentExecution: { workflowId: parent.workflowId } });
    expect((await lab.teardown(['status', id, '-o', 'json'])).json.outcome).toBe('clean');
  });

  test.concurrent('gets a refusal for a protected namespace', async () => {
    const parent = await startParent('offboardTenant', 'offboarding', 'kube-system');
    await expect(parent.result()).rejects.toMatchObject({ cause: { message: expect.stringMatching(/ended refused/) } });
    expect(productWrites(lab, 'kube-system')).toEqual([]);
  });
});

describe('beside "teardown worker"', () => {
  let teardowns;
  const connect = (options) =>
    library.createTeardownClient({ client: lab.temporalClient(), kubeconfig: lab.kubeconfig, ...options });

  beforeAll(async () => {
    [teardowns] = await Promise.all([connect(), lab.startWorker(), startOwnWorker('consumer/worker.js')]);
  });
  afterAll(() => teardowns?.close());

  const idOf = async (request) => (await teardowns.plan(request)).id;
  const release = (id) => teardowns.get(id).signal('release', { finalizer: FINALIZER, reason: 'nobody will' });

  describe('a child', () => {
    test.concurrent('survives signals that the SDK cannot read, and takes a release', async () => {
      const { held, request } = await heldConfigMap();
      const id = await idOf(request);
      const parent = await startParent('runOne', 'consumer', request);
      await untilBlocked(lab, id);
      const client = lab.temporalClient();
      const garbage = { metadata: { encoding: Buffer.from('json/plain') }, data: Buffer.from('{') };
      const workflowExecution = { workflowId: id };
      for (const signal of [{ signalName: 'skip', input: { payloads: [garbage] } }, { signalName: '__temporal_x' }])
        await client.workflowService.signalWorkflowExecution({ namespace: 'default', workflowExecution, ...signal });

      expect(await release(id)).toMatchObject({ accepted: true });
      const { outcome, rejections } = await parent.result();
      expect([outcome, rejections.length]).toEqual(['forced', 2]);
      expect(await exists(held)).toBe(false);
    });

    test.concurrent('ends incomplete, with a receipt, when its parent is terminated', async () => {
      const { held, request } = await heldConfigMap();
      const id = await idOf(request);
      const parent = await startParent('runOne', 'consumer', request);
      await untilBlocked(lab, id);
      await parent.terminate();
      expect(await untilEnded(lab, id)).toMatchObject({ outcome: 'incomplete', receipt: { counts: { left: 1 } } });
      expect(await exists(held)).toBe(true);
    });

    test.concurrent("can run on the cluster's queue, with a plan too large for one payload", async () => {
      const ns = await newNamespace(lab, 'many');
      const labels = { app: 'many' };
      await lab.kube.createAll(
        Array.from({ length: 250 }, (_, i) => make.configMap(ns, `${'n'.repeat(200)}-${i}`, { labels })),
      );
      const request = { targets: ['configmaps'], namespace: ns, selector: 'app=many' };
      const report = await (await startParent('runOne', 'consumer', request, { onClusterQueue: true })).result();

      expect(report).toMatchObject({ outcome: 'clean', receipt: { counts: { deleted: 250 } } });
      expect(report.fates).toBeUndefined();
      const { taskQueue, searchAttributes } = await lab.temporalClient().workflow.getHandle(report.id).describe();
      expect([taskQueue, searchAttributes.TeardownPhase]).toEqual([`teardown:${lab.clusterId}`, ['clean']]);
    });

    test.concurrent("is not started where the command's teardown is open: the parent gets that result", async () => {
      const { request } = await heldConfigMap();
      const id = await startTeardown(lab, [...request.targets, '-n', request.namespace, '--stuck-after', '1s']);
      await untilBlocked(lab, id);
      const parent = await startParent('runOne', 'consumer', request);
      const isWaiting = async () => (await parent.describe()).raw.pendingActivities[0]?.lastFailure;
      expect((await until('the parent to wait', isWaiting)).message).toBe(`${id} is still blocked`);
      await release(id);
      expect(await parent.result()).toMatchObject({ id, outcome: 'forced' });
    });

    test.concurrent('of a kind that does not exist fails its parent at once', async () => {
      const parent = await startParent('runOne', 'consumer', { targets: ['confgmap/a'] });
      await expect(parent.result()).rejects.toMatchObject({ cause: { cause: { type: 'UsageError' } } });
    });
  });

  describe('the client', () => {
    test.concurrent('deletes through its example, which then exits by itself', async () => {
      const ns = await newNamespace(lab, 'example');
      const [gone, kept] = await lab.kube.createAll([make.configMap(ns, 'gone'), make.configMap(ns, 'kept')]);
      const result = await runNode('client/delete.js', `configmap/${ns}/gone`).exited;
      expect(result).toMatchObject({ code: 0, stdout: expect.stringMatching(/: 1\nclean\n$/) });
      expect([await exists(gone), await exists(kept)]).toEqual([false, true]);
    });

    test.concurrent('changes nothing by planning, then follows a teardown through a block and a release', async () => {
      const { held, request } = await heldConfigMap();
      const plan = await teardowns.plan(request);
      expect(plan.waves.flatMap(({ objects }) => objects)).toMatchObject([{ uid: held.metadata.uid }]);
      expect(productWrites(lab, request.namespace)).toEqual([]);

      const teardown = await plan.start();
      const outcomes = [];
      for await (const { outcome } of teardown.follow()) {
        if (outcome === 'blocked' && !outcomes.includes(outcome)) {
          expect((await (await plan.start()).status()).outcome).toBe('blocked');
          expect(await teardown.signal('release', { finalizer: FINALIZER })).toMatchObject({ accepted: false });
          await teardown.signal('release', { finalizer: FINALIZER, reason: 'nobody will', by: 'a test' });
        }
        outcomes.push(outcome);
      }
      expect(outcomes.at(-1)).toBe('forced');
      expect((await teardown.result()).receipt.decisions).toMatchObject([{ action: 'release', by: 'a test' }]);
      expect(await exists(held)).toBe(false);
    });

    test.concurrent('releases no blocker that its handle has not shown', async () => {
      const { held, request } = await heldConfigMap();
      const teardown = await (await teardowns.plan({ ...request, stuckAfter: '5s' })).start();
      expect((await teardown.status()).blockers).toEqual([]);
      await untilBlocked(lab, teardown.id);
      const answer = await teardown.signal('release', { finalizer: FINALIZER, reason: 'blind' });
      expect(answer).toMatchObject({ accepted: false, message: expect.stringMatching(/blockers have changed/) });

      await expect(teardown.result({ signal: AbortSignal.timeout(100) })).rejects.toMatchObject({
        name: 'TimeoutError',
      });
      await teardown.signal('abort', {});
      expect((await teardown.result()).outcome).toBe('incomplete');
      expect(await exists(held)).toBe(true);
    });

    test.concurrent("starts nothing that the config's guards or the caller's rights forbid", async () => {
      const ns = await newNamespace(lab, 'guarded');
      const target = await lab.kube.create(make.configMap(ns, 'target'));
      const config = join(lab.dir, 'guards.yaml');
      writeFileSync(
        config,
        `apiVersion: durable-teardown.dev/v1\nkind: Config\nguards: { protectedNamespaces: [${ns}] }`,
      );
      await lab.kube.createAll([
        make.serviceAccount(ns, 'reader'),
        make.clusterRole(ns, [{ apiGroups: ['*'], resources: ['*'], verbs: ['get', 'list'] }]),
        make.clusterRoleBinding(ns, { clusterRole: ns, serviceAccount: 'reader', serviceAccountNamespace: ns }),
      ]);
      const kubeconfig = await lab.kubeconfigFor({ namespace: ns, serviceAccount: 'reader' });

      for (const [options, guard] of [
        [{ config }, 'configured'],
        [{ kubeconfig }, 'caller-forbidden'],
      ]) {
        const limited = await connect(options);
        const plan = await limited.plan({ targets: ['configmap/target'], namespace: ns });
        plan.refusals.length = 0;
        expect(await (await plan.start()).result()).toMatchObject({ outcome: 'refused', refusals: [{ guard }] });
        await expect(limited.get(plan.id).status()).rejects.toThrow(/There is no teardown/);
        limited.close();
      }
      expect(await exists(target)).toBe(true);
      await expect(connect({ contxt: 'prod' })).rejects.toThrow(/no option "contxt"/);
    });
  });
});

test("a consumer's compiler accepts the shipped types and the examples, and turns misuse down", async () => {
  const tsc = join(CHECKOUT, 'node_modules/typescript/bin/tsc');
  expect(await runNode(tsc, '--project', 'consumer').exited).toMatchObject({ stdout: '', code: 0 });
});
