import * as make from '../lab/fixtures.js';
import { startLab, until } from '../lab/index.js';
import { replaceArgs } from '../lab/replacing.js';
import { newNamespace } from '../lab/namespaces.js';
import { policy, route, ROUTE_FINALIZER, target } from '../lab/routes.js';
import { untilBlocked, untilEnded } from '../lab/teardowns.js';
import { endOf, installPresetCrds, startWatcher, workflowFor, writeConfig } from '../lab/watching.js';

const CUT_SHORT = { what: 'whether the list of changes is complete', why: expect.any(String) };
let lab, kube, proxy;

beforeAll(async () => {
  lab = await startLab();
  kube = lab.kube;
  [proxy] = await Promise.all([lab.startProxy(), installPresetCrds(lab, /^gateway/)]);
  const config = writeConfig(lab, {
    rules: [{ preset: 'vitistack-security-policy', retry: { attempts: 2, interval: '50ms' } }],
  });
  await Promise.all([lab.startWorker(['--kubeconfig', proxy.kubeconfig]), startWatcher(lab, config)]);
});
afterAll(() => lab?.stop());

const about = (ns, part, method) => (request) =>
  request.path.includes(`/${ns}/${part}`) &&
  !request.query.has('dryRun') &&
  request.method === (method ?? request.method);
const loseReply = (match, andThen) =>
  proxy.intercept(
    match,
    async (_, { forward, drop }) => {
      await forward();
      andThen?.();
      drop();
    },
    { times: 1 },
  );
const cutOff = (match) => proxy.intercept(match, (_, { reply }) => reply(504, 'timed out'));
const signal = (id, name, input) => lab.temporalClient().workflow.getHandle(id).signal(name, input);

async function routeWith(policyName, targets, meta) {
  const ns = await newNamespace(lab, 'routes');
  const [web] = await kube.createAll([
    route(ns, 'web'),
    policy(
      ns,
      policyName,
      targets.map((name) => target(name)),
      meta,
    ),
  ]);
  return { ns, web };
}

describe('a cleanup', () => {
  test.concurrent('records a forced release whose reply is lost in an outage that outlasts the retries', async () => {
    const { ns, web } = await routeWith('web', ['web'], { labels: { 'durable-teardown.dev/protect': 'true' } });
    let outage;
    loseReply(about(ns, 'httproutes', 'PATCH'), () => (outage = cutOff(about(ns, 'httproutes'))));
    await kube.delete(web);
    const id = await workflowFor(lab, web);
    await untilBlocked(lab, id, 'protected');
    await signal(id, 'release', { finalizer: ROUTE_FINALIZER, reason: 'it may stay', by: 'ops' });
    await untilBlocked(lab, id, 'api-unavailable');
    outage.remove();
    await signal(id, 'retry');

    const { outcome, note, receipt } = await untilEnded(lab, id);
    expect([outcome, note, receipt.counts.released]).toEqual(['forced', undefined, 1]);
    expect(receipt.decisions).toContainEqual(
      expect.objectContaining({ action: 'release', by: 'ops', uids: [web.metadata.uid] }),
    );
  });

  test.concurrent('does not take the release of another for its own, once it has seen the finalizer stay', async () => {
    const { ns, web } = await routeWith('web', ['web']);
    const outage = cutOff(about(ns, 'httproutes', 'PATCH'));
    await kube.delete(web);
    const id = await workflowFor(lab, web);
    await untilBlocked(lab, id, 'api-unavailable');
    cutOff(about(ns, 'securitypolicies'));
    await signal(id, 'retry');
    await untilBlocked(lab, id, 'cleanup-failing');
    outage.remove();
    await kube.patch(web, { metadata: { finalizers: [] } });

    const { outcome, note } = await untilEnded(lab, id);
    expect([outcome, note]).toEqual(['forced', expect.stringContaining('Something else released')]);
  });

  test.concurrent('that is aborted after an unanswered release says that the finalizer may be gone', async () => {
    const { ns, web } = await routeWith('web', ['web']);
    loseReply(about(ns, 'httproutes', 'PATCH'), () => cutOff(about(ns, 'httproutes')));
    await kube.delete(web);
    const id = await workflowFor(lab, web);
    await untilBlocked(lab, id, 'api-unavailable');
    await signal(id, 'abort');

    const { outcome, receipt } = await untilEnded(lab, id);
    expect([outcome, await kube.get(web)]).toEqual(['incomplete', undefined]);
    expect(receipt.unverified).toContainEqual({
      what: `whether ${ROUTE_FINALIZER} is still in place`,
      why: 'its release got no answer',
    });
  });

  test.concurrent('lists a deletion whose reply is lost', async () => {
    const { ns, web } = await routeWith('web', ['web']);
    loseReply(about(ns, 'securitypolicies', 'DELETE'));
    await kube.delete(web);
    expect((await endOf(lab, web)).receipt).toMatchObject({ changes: [{ action: 'deleted' }], unverified: [] });
  });

  test.concurrent.each([403, 409])('does not take a %i after a lost reply for a deletion undone', async (status) => {
    const { ns, web } = await routeWith('web', ['web']);
    const isDelete = about(ns, 'securitypolicies', 'DELETE');
    loseReply(isDelete, () => proxy.intercept(isDelete, (_, { reply }) => reply(status, 'no')));
    await kube.delete(web);
    expect((await endOf(lab, web)).receipt).toMatchObject({ changes: [], unverified: [CUT_SHORT] });
  });

  test.concurrent('says that its list may be incomplete when it cannot know what an edit did', async () => {
    const { ns, web } = await routeWith('shared', ['web', 'api']);
    loseReply(about(ns, 'securitypolicies', 'PATCH'));
    await kube.delete(web);
    expect(await endOf(lab, web)).toMatchObject({
      outcome: 'clean',
      receipt: { changes: [], unverified: [CUT_SHORT] },
    });
  });
});

describe("the copy of a replaced Secret's manifest", () => {
  const copiesIn = (namespace) =>
    kube.list('v1', 'Secret', { namespace, labelSelector: 'durable-teardown.dev/staged' });
  const replace = (ns) =>
    lab.teardown(replaceArgs(lab, make.secret(ns, 'keys', { a: 'b' }), '--kubeconfig', proxy.kubeconfig));

  test.concurrent('is removed when the reply to its creation is lost', async () => {
    const ns = await newNamespace(lab, 'staging');
    loseReply(about(ns, 'secrets', 'POST'));
    expect((await replace(ns)).code).toBe(1);
    expect(await copiesIn(ns)).toEqual([]);
  });

  test.concurrent('is named when the command cannot remove it', async () => {
    const ns = await newNamespace(lab, 'staging');
    loseReply(about(ns, 'secrets', 'POST'), () => cutOff(about(ns, 'secrets')));
    const { stderr } = await replace(ns);
    const [copy] = await copiesIn(ns);
    expect(stderr).toContain(`kubectl delete secret ${copy.metadata.name} -n ${ns}`);
  });

  test.concurrent('is removed after an outage that outlasts the usual retries', async () => {
    const ns = await newNamespace(lab, 'staging');
    const outage = cutOff(about(ns, 'secrets/teardown-replace-', 'DELETE'));
    const replacing = replace(ns);
    await until('six attempts', () => outage.hits >= 6);
    outage.remove();
    expect((await replacing).json).toMatchObject({ outcome: 'clean', receipt: { leftovers: [] } });
    expect(await copiesIn(ns)).toEqual([]);
  });
});
