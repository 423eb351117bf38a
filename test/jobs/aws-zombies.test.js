import { account } from '../lab/accounts.js';
import * as make from '../lab/fixtures.js';
import { startLab, until } from '../lab/index.js';
import { untilTerminating } from '../lab/stuck.js';
import { untilBlocked, untilEnded } from '../lab/teardowns.js';
import { endOf, installPresetCrds, startWatcher, writeConfig } from '../lab/watching.js';

const POOLED = { accountPool: 'default' };
let lab, kube, proxy, watcher, worker;

const ruleFor = (namespace, zombies) => ({
  preset: 'aws-account-operator',
  namespaces: [namespace],
  with: { zombies: { minAge: '0s', ...zombies } },
});
const configFor = (namespace, zombies) => writeConfig(lab, { rules: [ruleFor(namespace, zombies)] });
const collect = (config, ...flags) => lab.teardown(['collect-zombies', '--config', config, '-o', 'json', ...flags]);
const namesIn = async (namespace) =>
  (await kube.list('aws.managed.openshift.io/v1alpha1', 'Account', { namespace })).map(({ metadata }) => metadata.name);
const newNamespace = async () => (await kube.create(make.namespace(make.uniqueName('pool')))).metadata.name;
const startWorker = () => lab.startWorker(['--kubeconfig', proxy.kubeconfig]);

beforeAll(async () => {
  lab = await startLab();
  kube = lab.kube;
  [proxy] = await Promise.all([lab.startProxy(), installPresetCrds(lab, /^aws/)]);
  [watcher, worker] = await Promise.all([startWatcher(lab, configFor('pool-*')), startWorker()]);
});
afterAll(() => lab?.stop());

test('the command previews and collects the zombies, and every exemption holds', async () => {
  const ns = await newNamespace();
  const owner = await kube.create(make.configMap(ns, 'owner'));
  const ownedBy = (kind) => ({
    ownerReferences: [{ ...make.ownedBy(owner), apiVersion: 'aws.managed.openshift.io/v1alpha1', kind }],
  });
  const create = async (name, spec, meta, state) => {
    const object = await kube.create(account(ns, name, spec, meta));
    return state ? kube.patchStatus(object, { status: { state } }) : object;
  };
  const zombies = await Promise.all([
    create('failed', POOLED, {}, 'AccountCreationFailed'),
    create('pool-owned', {}, ownedBy('AccountPool')),
    create('stateless', POOLED),
  ]);
  const exempt = await Promise.all([
    create('byoc', { ...POOLED, byoc: true }),
    create('creating', POOLED, {}, 'Creating'),
    create('has-id', { ...POOLED, awsAccountID: '400000000001' }, {}, 'Failed'),
    create('no-pool', {}),
    create('other-owner', POOLED, ownedBy('AccountClaim')),
    create('owns-protected', POOLED),
    create('paused', POOLED, { annotations: { 'aws.managed.openshift.com/pause-reconciliation': 'true' } }),
    create('protected', POOLED, { labels: { 'durable-teardown.dev/protect': 'true' } }),
  ]);
  await kube.create(
    make.secret(
      ns,
      'keys',
      { a: 'b' },
      { labels: { 'durable-teardown.dev/protect': 'true' }, ownerReferences: [make.ownedBy(exempt[5])] },
    ),
  );

  const config = configFor(ns);
  const [preview, young, unconfirmed] = await Promise.all([
    collect(config, '--dry-run'),
    collect(configFor(ns, { minAge: '25m' }), '--dry-run'),
    collect(config),
  ]);
  expect(preview.json.zombies.map(({ name }) => name)).toEqual(['failed', 'pool-owned', 'stateless']);
  expect([young.json.zombies, unconfirmed.code, (await namesIn(ns)).length]).toEqual([[], 3, 11]);

  const { code, json } = await collect(config, '--yes');
  expect([code, json.outcome, json.receipt.counts.deleted]).toEqual([0, 'clean', 3]);
  expect(await namesIn(ns)).toEqual(exempt.map(({ metadata }) => metadata.name));
  expect((await Promise.all(zombies.map((zombie) => endOf(lab, zombie)))).map(({ outcome }) => outcome)).toEqual([
    'clean',
    'clean',
    'clean',
  ]);
});

test('one that gets its account ID just before the delete survives', async () => {
  const ns = await newNamespace();
  const [lucky] = await Promise.all(['lucky', 'zombie'].map((name) => kube.create(account(ns, name, POOLED))));
  proxy.intercept(
    ({ method, path }) => method === 'DELETE' && path.endsWith('/lucky'),
    () => kube.patch(lucky, { spec: { awsAccountID: '400000000002' } }),
  );
  const { json } = await collect(configFor(ns), '--yes');
  expect(json).toMatchObject({
    outcome: 'clean',
    receipt: { counts: { deleted: 1 }, leftovers: [{ object: { name: 'lucky' } }] },
  });
  expect([await namesIn(ns), (await kube.get(lucky)).metadata.deletionTimestamp]).toEqual([['lucky'], undefined]);
});

test('allowUnverified does not cover a zombie that cannot be read itself', async () => {
  const ns = await newNamespace();
  await kube.create(account(ns, 'protected', POOLED, { labels: { 'durable-teardown.dev/protect': 'true' } }));
  const own = await lab.startProxy();
  own.intercept(
    ({ path, headers }) => path.includes(`/${ns}/accounts`) && headers.accept.includes('PartialObjectMetadata'),
    (_, { reply }) => reply(403, { kind: 'Status', code: 403, message: 'accounts is forbidden' }),
  );
  const result = await collect(configFor(ns, { allowUnverified: true }), '--yes', '--kubeconfig', own.kubeconfig);
  expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining('protected cannot be read') });
  expect(await namesIn(ns)).toEqual(['protected']);
});

test('one whose deletion is refused does not stop the others', async () => {
  const ns = await newNamespace();
  await kube.createAll(['refused', 'zombie'].map((name) => account(ns, name, POOLED)));
  proxy.intercept(
    ({ method, path }) => method === 'DELETE' && path.endsWith('/refused'),
    (_, { reply }) => reply(403, { message: 'no' }),
  );
  const { code, json } = await collect(configFor(ns), '--yes');
  expect([code, json.receipt.counts, await namesIn(ns)]).toMatchObject([4, { deleted: 1, left: 1 }, ['refused']]);
});

test('the zombies of an aborted sweep are left out of later ones', async () => {
  const ns = await newNamespace();
  await kube.create(account(ns, 'wanted', POOLED));
  const { id } = (await collect(configFor(ns, { maxPerSweep: 0 }), '--yes', '--no-wait')).json;
  await untilBlocked(lab, id, 'approval-needed');
  await lab.temporalClient().workflow.getHandle(id).signal('abort');
  expect((await untilEnded(lab, id)).outcome).toBe('incomplete');
  expect([(await collect(configFor(ns), '--dry-run')).json.zombies, await namesIn(ns)]).toEqual([[], ['wanted']]);
});

test('so are those of a sweep that is aborted before any worker has seen it', async () => {
  const ns = await newNamespace();
  await Promise.all([kube.create(account(ns, 'wanted', POOLED)), worker.kill()]);
  const { id } = (await collect(configFor(ns), '--yes', '--no-wait')).json;
  await lab.temporalClient().workflow.getHandle(id).signal('abort');
  worker = await startWorker();
  expect((await untilEnded(lab, id)).receipt.counts).toMatchObject({ planned: 1, left: 1 });
  expect([(await collect(configFor(ns), '--dry-run')).json.zombies, await namesIn(ns)]).toEqual([[], ['wanted']]);
});

test('an aborted sweep that cannot mark its zombies says so', async () => {
  const ns = await newNamespace();
  await kube.create(account(ns, 'unmarked', POOLED));
  const { id } = (await collect(configFor(ns, { maxPerSweep: 0 }), '--yes', '--no-wait')).json;
  await untilBlocked(lab, id, 'approval-needed');
  proxy.intercept(
    ({ method, path }) => method === 'PATCH' && path.endsWith('/unmarked'),
    (_, { reply }) => reply(403, { message: 'no patching' }),
  );
  await lab.temporalClient().workflow.getHandle(id).signal('abort');
  expect((await untilEnded(lab, id)).receipt.unverified).toEqual([
    { what: 'that later sweeps leave these zombies out', why: expect.stringContaining('no patching') },
  ]);
  expect(await namesIn(ns)).toEqual(['unmarked']);
});

const MARK = 'durable-teardown.dev/aborted.aws-account-operator.zombies';

async function startAndTerminate(ns) {
  const { id } = (await collect(configFor(ns, { maxPerSweep: 0 }), '--yes', '--no-wait')).json;
  await untilBlocked(lab, id, 'approval-needed');
  await lab.temporalClient().workflow.getHandle(id).terminate();
}

test('the zombies of a terminated sweep are left out too, until a person restarts them', async () => {
  const ns = await newNamespace();
  const zombie = await kube.create(account(ns, 'wanted', POOLED));
  const restart = () => kube.patch(zombie, { metadata: { annotations: { [MARK]: 'restart' } } });

  await startAndTerminate(ns);
  expect((await collect(configFor(ns), '--dry-run')).json.zombies).toEqual([]);
  await restart();
  await startAndTerminate(ns);
  await collect(configFor(ns), '--yes');
  expect(Date.parse((await kube.get(zombie)).metadata.annotations[MARK])).not.toBeNaN();

  await restart();
  expect([(await collect(configFor(ns), '--yes')).json.outcome, await namesIn(ns)]).toEqual(['clean', []]);
});

test('the watcher marks them where no later sweep comes', async () => {
  const ns = await newNamespace();
  const zombie = await kube.create(account(ns, 'wanted', POOLED));
  await Promise.all([startAndTerminate(ns), watcher.kill('SIGTERM')]);
  watcher = await startWatcher(lab, configFor('pool-*'));
  await until('the mark', async () => (await kube.get(zombie)).metadata.annotations?.[MARK]);
});

test('a command that attaches to a sweep brings its --stuck-after', async () => {
  const ns = await newNamespace();
  const zombie = await kube.create(account(ns, 'held', POOLED, { finalizers: ['example.com/hold'] }));
  const { id } = (await collect(configFor(ns), '--yes', '--no-wait', '--stuck-after', '1h')).json;
  await untilTerminating(lab, zombie);
  expect((await collect(configFor(ns), '--yes', '--no-wait', '--stuck-after', '100ms')).code).toBe(0);
  await untilBlocked(lab, id);
  await kube.patch(zombie, { metadata: { finalizers: null } });
  await lab
    .temporalClient()
    .workflow.getHandle(id)
    .signal('retry')
    .catch(() => undefined);
  expect((await untilEnded(lab, id)).outcome).toBe('clean');
});

const scheduleOf = (rule) =>
  lab.temporalClient().schedule.getHandle(`teardown-schedule:${lab.clusterId}:zombies:${rule}`);
const runningOn = (schedule) =>
  until('a sweep', async () => (await schedule.describe()).info.runningActions[0]?.workflow.workflowId);

test('a schedule leaves out the zombies of a terminated sweep, and blocks on a misspelt kind', async () => {
  const ns = await newNamespace();
  await kube.createAll(['a', 'b'].map((name) => account(ns, name, POOLED)));
  const rule = ruleFor(ns, { enabled: true, every: '1s', maxPerSweep: 1 });
  const misspelt = { ...rule, name: 'misspelt', kinds: ['acounts'], finalizer: 'example.com/misspelt' };
  await watcher.kill('SIGTERM');
  watcher = await startWatcher(lab, writeConfig(lab, { rules: [{ ...rule, name: 'pool' }, misspelt] }));
  const { id } = await untilBlocked(lab, await runningOn(scheduleOf('pool')), 'approval-needed');
  await kube.create(account(ns, 'later', POOLED));
  await lab.temporalClient().workflow.getHandle(id).terminate();

  await until('a later sweep to take the later zombie', async () => (await namesIn(ns)).length === 2);
  expect(await namesIn(ns)).toEqual(['a', 'b']);
  const { blockers } = await untilBlocked(lab, await runningOn(scheduleOf('misspelt')));
  expect(blockers[0].evidence[0]).toContain('no kind "acounts"');
});

test('a schedule follows the config, and a sweep above the cap waits for approval and holds back later ones', async () => {
  const ns = await newNamespace();
  const schedule = scheduleOf('aws-account-operator');
  const restartWith = async (zombies) => {
    await watcher.kill('SIGTERM');
    watcher = await startWatcher(lab, configFor(ns, zombies));
  };
  await kube.createAll(['a', 'b', 'c'].map((name) => account(ns, name, POOLED)));
  await restartWith({ enabled: true, every: '1h' });
  await until('the schedule', () => schedule.describe());
  await restartWith({ enabled: true, every: '1s', maxPerSweep: 2 });
  const id = await runningOn(schedule);
  const { plan } = await untilBlocked(lab, id, 'approval-needed');
  await kube.create(account(ns, 'replacement', POOLED));
  await until('a later sweep to be skipped', async () => (await schedule.describe()).info.numActionsSkippedOverlap > 0);
  expect(await namesIn(ns)).toEqual(['a', 'b', 'c', 'replacement']);
  expect((await lab.teardown(['list', '--cause', 'approval-needed', '-o', 'json'])).json.items).toMatchObject([{ id }]);

  expect((await lab.teardown(['approve', id, '--plan', plan])).code).toBe(0);
  expect(await untilEnded(lab, id)).toMatchObject({ outcome: 'clean', receipt: { counts: { deleted: 3 } } });
  await until('the next sweep to take the replacement', async () => (await namesIn(ns)).length === 0);
  await watcher.kill('SIGTERM');
  await startWatcher(lab, writeConfig(lab, {}));
  await until('the schedule to go', () =>
    schedule.describe().then(
      () => false,
      ({ name }) => name === 'ScheduleNotFoundError',
    ),
  );
});
