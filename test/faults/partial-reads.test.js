import * as make from '../lab/fixtures.js';
import { startLab, until } from '../lab/index.js';
import { areUntouched, namesIn, planOf, refusalsIn } from '../lab/plans.js';
import { newNamespace } from '../lab/namespaces.js';
import { productWrites, startTeardown, untilBlocked, untilEnded } from '../lab/teardowns.js';

const NAMES = ['a', 'b', 'c', 'd', 'e'];
const status = (code, message) => ({ kind: 'Status', code, message });

let lab;
let proxy;
let env;

beforeAll(async () => {
  lab = await startLab();
  proxy = await lab.startProxy();
  env = { KUBECONFIG: proxy.kubeconfig };
  await lab.startWorker([], { env });
});
afterAll(() => lab?.stop());

/** Five Secrets that are listed two at a time. `onLaterPage` may answer in the server's place, and says if it did. */
async function createPagedSecrets(onLaterPage) {
  const ns = await newNamespace(lab, 'pages');
  const secrets = await lab.kube.createAll(NAMES.map((name) => make.secret(ns, name, {})));
  proxy.intercept(
    ({ path, query }) => path === `/api/v1/namespaces/${ns}/secrets` && !query.has('watch'),
    async ({ query }, controls) => {
      if (query.has('continue') && onLaterPage(query, controls)) return;
      await controls.forward({ query: { ...Object.fromEntries(query), limit: 2 } });
    },
  );
  return { ns, secrets };
}

const answering = (code, body) => (_, controls) => controls.reply(code, body) ?? true;

test.concurrent('short and empty pages are followed to the end', async () => {
  let emptyPages = 0;
  const { ns } = await createPagedSecrets((query, { reply }) => {
    const token = query.get('continue');
    if (token.startsWith('after-empty:')) return void query.set('continue', token.split(':')[1]);
    emptyPages++;
    return reply(200, { metadata: { continue: `after-empty:${token}` }, items: [] }) ?? true;
  });
  expect(namesIn(await planOf(lab, ['secrets', '--all', '-n', ns], { env }))).toEqual(NAMES);
  expect(emptyPages).toBeGreaterThan(1);
});

test.concurrent('a list starts again when its token expires', async () => {
  let laterPages = 0;
  const expire = answering(410, status(410, 'The provided continue parameter is too old'));
  const { ns } = await createPagedSecrets((...request) => ++laterPages === 2 && expire(...request));
  expect(namesIn(await planOf(lab, ['secrets', '--all', '-n', ns], { env }))).toEqual(NAMES);
  expect(laterPages).toBeGreaterThan(3);
});

test.concurrent.each([
  [500, status(500, 'etcd is down')],
  [410, status(410, 'The provided continue parameter is too old')],
  [404, '404 page not found'],
  [200, status(200, 'not a list')],
])('a second page that always answers %i gives no plan', async (code, body) => {
  const { ns, secrets } = await createPagedSecrets(answering(code, body));
  const result = await lab.teardown(['delete', `ns/${ns}`, '--yes'], { env });
  expect(result).toMatchObject({ code: 1, stderr: expect.stringMatching(/^error: Could not list secrets in .*\n$/) });
  expect(await areUntouched(lab, secrets)).toBe(true);
});

test.concurrent('a worker deletes nothing on half a list, and goes on once it gets all of it', async () => {
  let failures = 0;
  let isBroken = true;
  const forbid = answering(403, status(403, 'secrets is forbidden'));
  const { ns } = await createPagedSecrets((...request) => isBroken && ++failures && forbid(...request));
  const id = await startTeardown(lab, ['secrets', '--all', '-n', ns]);
  await untilBlocked(lab, id, 'forbidden');
  expect(failures).toBeGreaterThan(0);
  expect(productWrites(lab, ns)).toEqual([]);

  isBroken = false;
  await lab.temporalClient().workflow.getHandle(id).signal('retry');
  expect(await untilEnded(lab, id)).toMatchObject({ outcome: 'clean', receipt: { counts: { deleted: 5 } } });
});

describe('a CRD whose instances cannot be listed', () => {
  async function createUnlistable(change) {
    const crd = make.crd({ group: `${make.uniqueName('g')}.example.com`, kind: 'Gadget' });
    await lab.kube.installCrd(crd);
    await lab.kube.create(make.custom(crd, 'default', 'unseen'));
    const [stored] = crd.spec.versions;
    await lab.kube.patch(crd, { spec: change(stored) });
    await until('discovery to follow', async () => {
      const { body } = await lab.kube.request('GET', `/apis/${crd.spec.group}`);
      return body.preferredVersion?.version !== 'v1';
    });
    return crd.metadata.name;
  }
  const webhook = {
    conversionReviewVersions: ['v1'],
    clientConfig: { service: { namespace: 'none', name: 'absent' } },
  };

  test.each([
    ['serves no version', (stored) => ({ versions: [{ ...stored, served: false }] })],
    [
      'has lost its conversion webhook',
      (stored) => ({
        versions: [stored, { ...stored, name: 'v2', storage: false }],
        conversion: { strategy: 'Webhook', webhook },
      }),
    ],
  ])('is refused when it %s', async (_, change) => {
    const name = await createUnlistable(change);
    const plan = await planOf(lab, [`crd/${name}`]);
    expect([plan.code, ...refusalsIn(plan)]).toEqual([3, 'unreadable']);
    expect(plan.refusals[0].message).toContain(name);
  });
});

test('a namespace is refused while an APIService names it, even one that does not answer', async () => {
  const ns = await newNamespace(lab, 'metrics');
  await lab.kube.create({
    apiVersion: 'apiregistration.k8s.io/v1',
    kind: 'APIService',
    metadata: { name: 'v1.metrics.example.com' },
    spec: {
      ...{ group: 'metrics.example.com', version: 'v1', groupPriorityMinimum: 100, versionPriority: 1 },
      ...{ insecureSkipTLSVerify: true, service: { namespace: ns, name: 'absent' } },
    },
  });
  expect(refusalsIn(await planOf(lab, [`ns/${ns}`]))).toEqual(['outside-backend v1.metrics.example.com']);
});
