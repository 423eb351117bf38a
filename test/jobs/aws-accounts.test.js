import { account, ACCOUNT_FINALIZER, OPERATOR, payerList, tagsFor } from '../lab/accounts.js';
import { awsError } from '../lab/aws-proxy.js';
import { ORGANIZATION_ROLE, POLICY } from '../lab/aws.js';
import * as make from '../lab/fixtures.js';
import { startLab, until } from '../lab/index.js';
import { historyText, startTeardown, untilBlocked, untilEnded, untilReport } from '../lab/teardowns.js';
import { endOf, installPresetCrds, startWatcher, workflowFor, writeConfig } from '../lab/watching.js';

const PAYER = '999988887777';
// No rule covers this namespace.
const UNWATCHED = 'unwatched';
const BYOC_ROLE = 'ManagedOpenShift-Support-abc123';
let lab, kube, aws, proxy, config, watcher;
const workers = [];
const accountIds = [PAYER];

/** One rule for each namespace. */
const RULES = {
  [OPERATOR]: {},
  rechecking: { with: { recheckEvery: '1s' } },
  lenient: { with: { releaseByocOnDenial: true }, onExhausted: 'hold' },
  releasing: { onExhausted: 'release' },
  unlisted: { with: { payers: { namespace: 'unlisted' }, recheckEvery: '1s' } },
  slow: { retry: { interval: '2s', backoff: 1 } },
};

const startWorker = async () =>
  void workers.push(await lab.startWorker(['--config', config, '--kubeconfig', proxy.kubeconfig]));

beforeAll(async () => {
  lab = await startLab();
  kube = lab.kube;
  [aws, proxy] = await Promise.all([lab.startAws(), lab.startProxy(), installPresetCrds(lab, /^aws/)]);
  await kube.createAll([...Object.keys(RULES), UNWATCHED].map((name) => make.namespace(name)));
  await kube.create(payerList(OPERATOR, `111122223333, ${PAYER}\n`));
  const rules = Object.entries(RULES).map(([name, rest]) => ({
    preset: 'aws-account-operator',
    name,
    namespaces: [name],
    retry: { interval: '50ms' },
    ...rest,
  }));
  config = writeConfig(lab, { rules, aws: { requestsPerSecond: 500, probesPerSecond: 20 } });
  [watcher] = await Promise.all([startWatcher(lab, config), startWorker()]);
});
afterAll(() => lab?.stop());

let serial = 0;
function unusedId() {
  accountIds.push(String(400_000_000_000 + ++serial));
  return accountIds.at(-1);
}

async function member({ role = true } = {}) {
  const created = await aws.createAccount();
  accountIds.push(created.id);
  if (role) await created.addRole(ORGANIZATION_ROLE);
  return { ...created, name: make.uniqueName('account') };
}

async function deleteObject(awsAccountID, { name = make.uniqueName('account'), namespace = OPERATOR, ...spec } = {}) {
  const object = await kube.create(account(namespace, name, { awsAccountID, ...spec }));
  await kube.delete(object);
  return object;
}

const blockerOf = async (object, cause) => untilBlocked(lab, await workflowFor(lab, object), cause);
const signal = (id, name, input) => lab.temporalClient().workflow.getHandle(id).signal(name, input);
const stsCalls = (id) => aws.calls(id, 'AssumeRole').length;

test.concurrent(
  'an active account loses its own users and roles with all that is attached, and nothing else',
  async () => {
    const { id, iam, addRole, principals, name } = await member({ role: false });
    const Tags = tagsFor(name);
    const UserName = `${name}-admin`;
    const RoleName = 'installer';
    await Promise.all([
      addRole(ORGANIZATION_ROLE, Tags),
      addRole(RoleName, Tags),
      addRole('of-a-namesake', tagsFor(name, 'elsewhere')),
      addRole('untagged'),
    ]);
    for (const [user, tags] of [
      ['a-stranger'],
      ['another-account', tagsFor('other')],
      ['half-tagged', Tags.slice(0, 3)],
      [UserName, Tags],
      [`user-${id}`, Tags],
    ]) {
      await iam.createUser({ UserName: user, Tags: tags });
    }
    const { Policy: shared } = await iam.createPolicy({ PolicyName: 'shared', PolicyDocument: POLICY });
    const PolicyArn = shared.Arn;
    await Promise.all([
      iam.createGroup({ GroupName: 'admins' }),
      iam.createInstanceProfile({ InstanceProfileName: 'nodes' }),
    ]);
    await Promise.all([
      iam.createLoginProfile({ UserName, Password: 'long enough' }),
      iam.createAccessKey({ UserName }),
      iam.uploadSSHPublicKey({ UserName, SSHPublicKeyBody: 'ssh-rsa AAAA' }),
      iam.enableMFADevice({
        UserName,
        SerialNumber: 'token-0001',
        AuthenticationCode1: '123456',
        AuthenticationCode2: '654321',
      }),
      iam.addUserToGroup({ UserName, GroupName: 'admins' }),
      ...['a', 'b', 'c', 'd', 'e'].map((PolicyName) =>
        iam.putUserPolicy({ UserName, PolicyName, PolicyDocument: POLICY }),
      ),
      ...[UserName, 'a-stranger'].map((user) => iam.attachUserPolicy({ UserName: user, PolicyArn })),
      ...[RoleName, ORGANIZATION_ROLE].map((role) => iam.attachRolePolicy({ RoleName: role, PolicyArn })),
      iam.putRolePolicy({ RoleName, PolicyName: 'inline', PolicyDocument: POLICY }),
      iam.addRoleToInstanceProfile({ RoleName, InstanceProfileName: 'nodes' }),
    ]);
    aws.serviceCredentials.set(UserName, 'ACCAEXAMPLE');

    const object = await kube.create(account(OPERATOR, name, { awsAccountID: id }));
    expect((await lab.kubectl(['delete', 'account', name, '-n', OPERATOR, '--wait=false'])).code).toBe(0);
    const { outcome, receipt } = await endOf(lab, object);

    expect([outcome, receipt.counts.deleted, stsCalls(id), await kube.get(object)]).toEqual(['clean', 3, 1, undefined]);
    expect(await principals()).toEqual([
      ORGANIZATION_ROLE,
      'a-stranger',
      'another-account',
      'half-tagged',
      'of-a-namesake',
      'untagged',
    ]);
    const { PolicyUsers, PolicyRoles } = await iam.listEntitiesForPolicy({ PolicyArn });
    expect([PolicyUsers, PolicyRoles]).toMatchObject([[{ UserName: 'a-stranger' }], [{ RoleName: ORGANIZATION_ROLE }]]);
    expect(receipt.leftovers).toMatchObject([{ object: { kind: 'Role', name: ORGANIZATION_ROLE } }]);
    expect(aws.calls(id).filter(({ input }) => input.Marker).length).toBeGreaterThan(5);
  },
);

test.concurrent.each([
  [{ State: 'CLOSED', Status: 'SUSPENDED' }, 'clean'],
  [{ Status: 'SUSPENDED' }, 'clean'],
  [{ State: 'SUSPENDED', Status: 'SUSPENDED' }, 'forced'],
  [{ State: 'PENDING_CLOSURE' }, 'forced'],
  [{ Status: 'PENDING_CLOSURE' }, 'forced'],
])('an account with %j is released without STS, as %s', async (standing, outcome) => {
  const id = unusedId();
  aws.standings.set(id, standing);
  const object = await deleteObject(id);
  expect(await endOf(lab, object)).toMatchObject({
    outcome,
    receipt: { unverified: [{ what: expect.stringContaining('IAM') }] },
  });
  expect([aws.calls(id).map(({ action }) => action), await kube.get(object)]).toEqual([['DescribeAccount'], undefined]);
});

test.concurrent.each([
  ['no state', () => ({ status: 200, body: '{"Account":{}}' })],
  ['an unknown state', () => ({ status: 200, body: '{"Account":{"State":"ARCHIVED","Status":"SUSPENDED"}}' })],
  ['not found', (request) => awsError(request, 'AccountNotFoundException')],
  ['a denial', (request) => awsError(request, 'AccessDeniedException')],
])('a probe that gives %s proves nothing, and the cleanup goes on', async (_, reply) => {
  const { id, iam, principals, name } = await member();
  await iam.createUser({ UserName: 'own', Tags: tagsFor(name) });
  aws.intercept((request) =>
    request.account === id && request.action === 'DescribeAccount' ? reply(request) : undefined,
  );
  expect((await endOf(lab, await deleteObject(id, { name }))).outcome).toBe('clean');
  expect(await principals()).toEqual([ORGANIZATION_ROLE]);
});

test.concurrent('a BYOC account is not probed, and is cleaned through its own role', async () => {
  const { id, iam, addRole, principals } = await aws.signIn(unusedId());
  await Promise.all([addRole(BYOC_ROLE, tagsFor('byoc')), iam.createUser({ UserName: 'own', Tags: tagsFor('byoc') })]);
  expect((await endOf(lab, await deleteObject(id, { name: 'byoc', byoc: true }))).outcome).toBe('clean');
  expect([await principals(), aws.calls(id, 'DescribeAccount')]).toEqual([[BYOC_ROLE], []]);
});

test.concurrent(
  'manual STS mode and a missing ID need no AWS call, and a young object without an ID ends forced',
  async () => {
    const id = unusedId();
    const objects = await Promise.all([deleteObject(id, { manualSTSMode: true }), deleteObject('')]);
    const [manual, young] = await Promise.all(objects.map((object) => endOf(lab, object)));
    expect([manual.outcome, young.outcome]).toEqual(['clean', 'forced']);
    expect(young.receipt.decisions[0].mayLeak).toContain('being created');
    expect([...aws.calls(id), ...aws.calls('')]).toEqual([]);
  },
);

test.concurrent('a payer is never cleaned or released, by a rule or by a person', async () => {
  const object = await deleteObject(PAYER, { namespace: 'releasing', manualSTSMode: true });
  const { id } = await blockerOf(object, 'protected');
  expect(await lab.teardown(['release', id, '--finalizer', ACCOUNT_FINALIZER, '--reason', 'impatient'])).toMatchObject({
    code: 3,
    stdout: expect.stringContaining('is a payer account'),
  });
  const other = await refusedRelease(object);
  expect(other.why).toContain('is a payer account');
  await signal(other.id, 'abort');
  await signal(id, 'skip', { reason: 'impatient' });
  expect((await untilEnded(lab, id)).outcome).toBe('incomplete');
  expect([aws.calls(PAYER), (await kube.get(object)).metadata.finalizers]).toEqual([[], [ACCOUNT_FINALIZER]]);
});

/** Starts a teardown that may release an account, and returns its ID and why it could not. */
async function refusedRelease({ metadata: { namespace, name } }) {
  const flags = ['--release-finalizer', ACCOUNT_FINALIZER, '--stuck-after', '100ms'];
  const id = await startTeardown(lab, [`account/${namespace}/${name}`, ...flags]);
  const { rejections } = await untilReport(lab, id, 'the refusal', (report) => report.rejections.length > 0);
  return { id, why: rejections[0].why };
}

const denyProbes = (id) =>
  aws.intercept((request) =>
    request.account === id && request.action === 'DescribeAccount'
      ? awsError(request, 'AccessDeniedException')
      : undefined,
  );

test.concurrent("the organization's management account is a payer, listed or not, and stays one", async () => {
  const id = unusedId();
  aws.standings.set(id, { State: 'ACTIVE', Arn: `arn:aws:organizations::${id}:account/o-lab/${id}` });
  const objects = await Promise.all([aws.managementId, id].map((one) => deleteObject(one)));
  await Promise.all(objects.map((object) => blockerOf(object, 'protected')));
  denyProbes(id);
  const refusal = await refusedRelease(objects[1]);
  expect(refusal.why).toContain('is a payer account');
  await signal(refusal.id, 'abort');
  expect([stsCalls(aws.managementId), stsCalls(id)]).toEqual([0, 0]);
  expect((await kube.get(objects[1])).metadata.finalizers).toEqual([ACCOUNT_FINALIZER]);
});

test.concurrent('a teardown does not release a management account that no cleanup has seen', async () => {
  const object = await deleteObject(aws.managementId, { namespace: UNWATCHED });
  const { id, why } = await refusedRelease(object);
  expect(why).toContain('is a payer account');
  await signal(id, 'abort');
  expect((await kube.get(object)).metadata.finalizers).toEqual([ACCOUNT_FINALIZER]);
});

test.concurrent('a teardown releases an account only once AWS has said that it is a member', async () => {
  const { id: accountId } = await member();
  const allowProbes = denyProbes(accountId);
  const object = await deleteObject(accountId, { namespace: UNWATCHED });
  const { id, why } = await refusedRelease(object);
  expect(why).toMatch(/manages the organization.*AccessDenied/);
  allowProbes();
  await signal(id, 'retry');
  expect([(await untilEnded(lab, id)).outcome, await kube.get(object)]).toEqual(['forced', undefined]);
});

test.concurrent('remove-finalizers leaves payers their finalizer, with no config to name it', async () => {
  const finalizer = 'example.com/accounts';
  const meta = { finalizers: [finalizer], annotations: { 'durable-teardown.dev/added.mine': finalizer } };
  const ids = { listed: PAYER, live: PAYER, management: aws.managementId, ordinary: (await member()).id };
  const objects = await kube.createAll(
    Object.entries(ids).map(([name, awsAccountID]) => account(UNWATCHED, name, { awsAccountID }, meta)),
  );
  await Promise.all(objects.filter(({ metadata }) => metadata.name !== 'live').map((object) => kube.delete(object)));
  const { code, json } = await lab.teardown(['remove-finalizers', '--kinds', 'accounts', '--yes', '-o', 'json']);

  expect([code, json.outcome]).toEqual([4, 'incomplete']);
  const held = { removed: false, error: expect.stringContaining('is a payer account') };
  expect(json.finalizers).toMatchObject([held, held, held, { removed: true }]);
  const after = await Promise.all(objects.map(kube.get));
  expect(after.map((object) => object?.metadata.finalizers)).toEqual([
    [finalizer],
    [finalizer],
    [finalizer],
    undefined,
  ]);
});

test.concurrent('an account that is taken off the payer list loses its mark, and goes', async () => {
  const id = unusedId();
  aws.standings.set(id, { State: 'SUSPENDED' });
  const list = await kube.create(payerList('rechecking', id));
  const object = await deleteObject(id, { namespace: 'rechecking' });
  const blocked = await blockerOf(object, 'protected');
  expect((await kube.get(object)).metadata.annotations).toEqual({ 'durable-teardown.dev/payer': 'listed' });
  await kube.delete(list);
  await signal(blocked.id, 'retry');
  expect([(await untilEnded(lab, blocked.id)).outcome, await kube.get(object)]).toEqual(['forced', undefined]);
});

test.concurrent('a missing payer list holds the account until there is one', async () => {
  const id = unusedId();
  aws.standings.set(id, { State: 'CLOSED' });
  const object = await deleteObject(id, { namespace: 'unlisted' });
  const blocked = await blockerOf(object, 'cleanup-failing');
  expect([blocked.blockers[0].evidence[0], aws.calls(id)]).toEqual([expect.stringContaining('is missing'), []]);

  await kube.create(payerList('unlisted'));
  await signal(blocked.id, 'retry');
  expect((await endOf(lab, object)).outcome).toBe('clean');
});

test.concurrent(
  "a rule's release that was refused is judged again, and finds the account ID that has come",
  async () => {
    const { id, iam, principals, name } = await member();
    await iam.createUser({ UserName: 'own', Tags: tagsFor(name) });
    const refusal = proxy.intercept(
      ({ method, path }) => method === 'PATCH' && path.endsWith(`/${name}`),
      (_, { reply }) => reply(403, { message: 'no' }),
    );
    const object = await deleteObject('', { name });
    await blockerOf(object);
    await kube.patch(object, { spec: { awsAccountID: id } });
    refusal.remove();
    expect([(await endOf(lab, object)).outcome, await principals()]).toEqual(['clean', [ORGANIZATION_ROLE]]);
  },
);

test.concurrent.each([
  ['release', 'ListUsers', { finalizer: ACCOUNT_FINALIZER }, 2],
  ['skip', 'DeleteUser', {}, 1],
])('a %s during the %s of a recheck stops it', async (decision, action, input, fewestLeft) => {
  const { id, iam, addRole, principals, name } = await member({ role: false });
  for (const UserName of ['first', 'second']) await iam.createUser({ UserName, Tags: tagsFor(name, 'rechecking') });
  const object = await deleteObject(id, { name, namespace: 'rechecking' });
  const { id: workflowId } = await blockerOf(object, 'cleanup-failing');
  // The call is never answered, so only a cancellation ends the attempt.
  aws.intercept(async (request) => {
    if (request.account !== id || request.action !== action || request.input.UserName === 'second') return;
    await signal(workflowId, decision, { ...input, reason: 'keep the users' }).catch(() => undefined);
    await untilEnded(lab, workflowId);
  });
  await addRole(ORGANIZATION_ROLE);

  const { outcome, receipt } = await untilEnded(lab, workflowId);
  expect([outcome, receipt.decisions]).toMatchObject(['forced', [{ action: decision }]]);
  expect((await principals()).filter((one) => one !== ORGANIZATION_ROLE).length).toBeGreaterThanOrEqual(fewestLeft);
});

test.concurrent('an unreadable payer list holds the account until it can be read', async () => {
  const id = unusedId();
  aws.standings.set(id, { State: 'CLOSED' });
  const rule = proxy.intercept(
    ({ path }) => path.includes('/lenient/configmaps/'),
    (_, { reply }) => reply(403, { message: 'no' }),
  );
  const object = await deleteObject(id, { namespace: 'lenient' });
  const report = await blockerOf(object, 'cleanup-failing');
  expect([report.blockers[0].mayLeak, aws.calls(id)]).toEqual([undefined, []]);
  rule.remove();
  expect((await untilEnded(lab, report.id)).outcome).toBe('clean');
});

test.concurrent('a malformed ID blocks with a clear message and no AWS call', async () => {
  const id = `${unusedId()} `;
  const { blockers } = await blockerOf(await deleteObject(id, { namespace: 'releasing' }), 'cleanup-failing');
  expect(blockers[0].evidence[0]).toContain('spec.awsAccountID must be exactly 12 digits');
  expect(aws.requests.filter((request) => request.account?.trim() === id.trim())).toEqual([]);
});

test.concurrent(
  'throttling from the second page and an expired session use none of the budget, and skip nothing',
  async () => {
    const { id, iam, principals, name } = await member();
    for (const index of [1, 2, 3, 4, 5]) await iam.createUser({ UserName: `own-${index}`, Tags: tagsFor(name) });
    const throttles = { DescribeAccount: 2, AssumeRole: 5, ListUsers: 3 };
    let expiredKey;
    aws.intercept((request) => {
      const { action, input, key } = request;
      if (request.account !== id) return undefined;
      if ((action !== 'ListUsers' || input.Marker) && throttles[action]-- > 0)
        return awsError(request, action === 'DescribeAccount' ? 'TooManyRequestsException' : 'Throttling');
      if (action === 'DeleteUser' && input.UserName === 'own-3') expiredKey ??= key;
      return key === expiredKey ? awsError(request, 'ExpiredToken') : undefined;
    });
    const object = await deleteObject(id, { name });
    expect(await endOf(lab, object)).toMatchObject({ outcome: 'clean', receipt: { counts: { deleted: 5 } } });
    expect([await principals(), stsCalls(id)]).toEqual([[ORGANIZATION_ROLE], 5 + 2]);
    const { events } = await lab
      .temporalClient()
      .workflow.getHandle(await workflowFor(lab, object))
      .fetchHistory();
    expect(events.flatMap((event) => event.activityTaskStartedEventAttributes?.attempt ?? [])).toEqual([1, 1]);
  },
);

test.concurrent('an IAM error never releases, even where the rule would', async () => {
  const { id, iam, principals, name } = await member();
  for (const UserName of ['held', 'free']) await iam.createUser({ UserName, Tags: tagsFor(name, 'releasing') });
  const denial = `not authorized on arn:aws:iam::${id}:user/held with AKIAIOSFODNN7EXAMPLE`;
  aws.intercept((request) =>
    request.account === id && request.action === 'DeleteUser' && request.input.UserName === 'held'
      ? awsError(request, 'AccessDenied', denial)
      : undefined,
  );
  const object = await deleteObject(id, { name, namespace: 'releasing' });
  const { blockers, id: teardown } = await blockerOf(object, 'cleanup-failing');
  expect(blockers[0].evidence[0]).toContain(`arn:aws:iam::********${id.slice(-4)}:user/held with (key ID)`);
  await iam.deleteRole({ RoleName: ORGANIZATION_ROLE });
  await signal(teardown, 'retry');
  await untilReport(lab, teardown, 'a denial', (report) =>
    report.blockers[0]?.evidence[0].includes('cannot be assumed'),
  );
  expect(await principals()).toEqual(['held']);
  expect((await kube.get(object)).metadata.finalizers).toEqual([ACCOUNT_FINALIZER]);
});

test.concurrent('a denied account parks after four attempts, and its budget is its own', async () => {
  const { id, name } = await member({ role: false });
  const first = await deleteObject(id, { name });
  const report = await blockerOf(first, 'cleanup-failing');
  expect([stsCalls(id), aws.calls(id, 'DescribeAccount').length]).toEqual([4, 1]);
  const conditions = await until('the condition', async () => (await kube.get(first)).status?.conditions);
  expect(conditions).toMatchObject([{ type: 'AccountClientError', status: 'True' }]);
  const { json } = await lab.teardown(['explain', `account/${name}`, '-n', OPERATOR, '-o', 'json']);
  expect(json.blockers[0].evidence).toContain(`AWS account ********${id.slice(-4)} has State ACTIVE`);
  expect(await historyText(lab, report.id)).toContain('check again in 1h');

  await signal(report.id, 'retry');
  await until('a fresh budget', () => stsCalls(id) === 8);
  await signal(report.id, 'release', { finalizer: ACCOUNT_FINALIZER, reason: 'cleaned by hand' });
  expect((await untilEnded(lab, report.id)).outcome).toBe('forced');
  await blockerOf(await deleteObject(id, { name }), 'cleanup-failing');
  expect(stsCalls(id)).toBe(12);
});

test.concurrent.each([
  ['the role is repaired', 'clean', ({ addRole }) => addRole(ORGANIZATION_ROLE)],
  ['the account is suspended', 'forced', ({ id }) => aws.closeAccount(id)],
])('a parked account tries once per recheck, and finishes by itself when %s', async (_, outcome, mend) => {
  const denied = await member({ role: false });
  const { id } = await blockerOf(await deleteObject(denied.id, { namespace: 'rechecking' }), 'cleanup-failing');
  await until('two rechecks', () => stsCalls(denied.id) >= 6);
  const later = aws.calls(denied.id).slice(5, 9);
  expect(later.map(({ action }) => action)).toEqual(['DescribeAccount', 'AssumeRole', 'DescribeAccount', 'AssumeRole']);
  await mend(denied);
  expect((await untilEnded(lab, id)).outcome).toBe(outcome);
});

test('a denied BYOC account is released only where that is switched on', async () => {
  const [held, released] = await Promise.all(
    [OPERATOR, 'lenient'].map((namespace) => deleteObject(unusedId(), { namespace, byoc: true })),
  );
  const organizational = await deleteObject(unusedId(), { namespace: 'lenient' });
  expect((await endOf(lab, released)).outcome).toBe('forced');
  await Promise.all([held, organizational].map((object) => blockerOf(object, 'cleanup-failing')));
});

test('a worker killed between attempts neither resets nor loses the budget', async () => {
  const id = unusedId();
  const object = await deleteObject(id, { namespace: 'slow' });
  const handle = lab.temporalClient().workflow.getHandle(await workflowFor(lab, object));
  const isBetweenAttempts = async () => {
    const [activity] = (await handle.describe()).raw.pendingActivities;
    return activity?.attempt === 3 && activity.nextAttemptScheduleTime;
  };
  await until('two attempts to have failed', isBetweenAttempts);
  await workers.at(-1).kill('SIGKILL');
  expect(stsCalls(id)).toBe(2);
  await startWorker();
  await blockerOf(object, 'cleanup-failing');
  expect(stsCalls(id)).toBe(4);
});

test('no account ID or credential is in any history, log, Event or condition', async () => {
  const ids = [];
  for await (const { workflowId } of lab.temporalClient().workflow.list()) ids.push(workflowId);
  const accounts = await kube.list('aws.managed.openshift.io/v1alpha1', 'Account');
  const written = JSON.stringify([await kube.list('v1', 'Event'), accounts.map(({ status }) => status)]);
  const everything = [
    written,
    ...[watcher, ...workers].map((command) => command.stderr()),
    ...(await Promise.all(ids.map((id) => historyText(lab, id)))),
  ].join('\n');
  expect(everything).toContain('sts:AssumeRole on resource: arn:aws:iam::********');
  expect(aws.sessionSecrets().length).toBeGreaterThan(0);
  expect(
    [...accountIds, aws.managementId, ...aws.sessionSecrets()].filter((secret) => everything.includes(secret)),
  ).toEqual([]);
});
