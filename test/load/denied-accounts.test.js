import { account, OPERATOR, payerList } from '../lab/accounts.js';
import { ORGANIZATION_ROLE } from '../lab/aws.js';
import * as make from '../lab/fixtures.js';
import { startLab, until } from '../lab/index.js';
import { readReport } from '../lab/teardowns.js';
import { endOf, installPresetCrds, startWatcher, workflowFor, writeConfig } from '../lab/watching.js';

let lab, kube, aws;

beforeAll(async () => {
  lab = await startLab();
  kube = lab.kube;
  [aws] = await Promise.all([
    lab.startAws(),
    installPresetCrds(lab, /^aws/),
    kube.createAll([make.namespace(OPERATOR), payerList(OPERATOR)]),
  ]);
  const rules = [{ preset: 'aws-account-operator', retry: { interval: '50ms' } }];
  const config = writeConfig(lab, { rules, aws: { requestsPerSecond: 500, probesPerSecond: 20 } });
  await Promise.all([startWatcher(lab, config), lab.startWorker(['--config', config])]);
});
afterAll(() => lab?.stop());

const stsCalls = (id) => aws.calls(id, 'AssumeRole').length;

async function member() {
  const created = await aws.createAccount();
  await created.addRole(ORGANIZATION_ROLE);
  return created;
}

async function deleteObject(awsAccountID) {
  const object = await kube.create(account(OPERATOR, make.uniqueName('account'), { awsAccountID }));
  await kube.delete(object);
  return object;
}

test('200 denied accounts cost four STS calls each, and healthy work goes on beside them', async () => {
  const healthy = await Promise.all([member(), member(), member()]);
  const denied = Array.from({ length: 200 }, (_, index) => String(400_000_000_000 + index));
  for (const id of denied) aws.standings.set(id, { State: 'ACTIVE' });
  // While this holds, denied accounts fill every slot that AWS work has.
  let open;
  const gate = new Promise((resolve) => (open = resolve));
  const held = new Set(denied);
  aws.intercept(({ account: id, action }) => (action === 'AssumeRole' && held.has(id) ? gate : undefined));
  const objects = await Promise.all(denied.map((id) => deleteObject(id)));
  await until('the slots to fill', () => denied.filter((id) => stsCalls(id) > 0).length >= 20);
  const map = await kube.create(make.configMap(OPERATOR, 'bystander'));
  expect((await lab.teardown(['delete', 'cm/bystander', '-n', OPERATOR, '--yes'])).code).toBe(0);
  expect(await kube.get(map)).toBeUndefined();
  open();

  const reports = await Promise.all(healthy.map(async ({ id }) => endOf(lab, await deleteObject(id))));
  expect(reports.map(({ outcome }) => outcome)).toEqual(['clean', 'clean', 'clean']);
  const query = "WorkflowId STARTS_WITH 'cleanup' AND TeardownPhase = 'running'";
  await until(
    'all to be parked',
    async () =>
      denied.every((id) => stsCalls(id) >= 4) && (await lab.temporalClient().workflow.count(query)).count === 0,
    { timeout: 150_000 },
  );
  expect(denied.map(stsCalls)).toEqual(denied.map(() => 4));
  expect((await readReport(lab, await workflowFor(lab, objects[0]))).outcome).toBe('blocked');
});
