import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as make from '../lab/fixtures.js';
import { startLab } from '../lab/index.js';
import { applied, createShop, numbered, OURS } from '../lab/pruning.js';
import { HOLD } from '../lab/signalling.js';
import { untilTerminating } from '../lab/stuck.js';
import { untilBlocked, untilEnded } from '../lab/teardowns.js';
import { startWatcher, workflowFor, writeConfig } from '../lab/watching.js';

const MANY = numbered('stale', 6);
const shops = {};
let lab, kube, proxy;

const finalizerOf = (name) => `example.com/${name}`;
const signal = (id, name, input) => lab.temporalClient().workflow.getHandle(id).signal(name, input);

beforeAll(async () => {
  lab = await startLab();
  kube = lab.kube;
  proxy = await lab.startProxy();
  for (const name of ['skip', 'release', 'between', 'within']) shops[name] = await createShop(lab);
  for (const name of ['large', 'large-skip']) shops[name] = await createShop(lab, { stale: MANY });
  const rules = Object.entries(shops).map(([name, { provider }]) => ({
    name,
    kinds: ['secrets'],
    finalizer: finalizerOf(name),
    retry: { attempts: 1 },
    cleanup: { type: 'prune', provider: { ...provider, kinds: ['configmaps', 'deployments'] } },
  }));
  shops.misspelt = await createShop(lab);
  const cleanup = { type: 'prune', provider: { ...shops.misspelt.provider, kinds: ['confimaps'] } };
  rules.push({ ...rules[0], name: 'misspelt', finalizer: finalizerOf('misspelt'), cleanup, onExhausted: 'release' });
  const config = writeConfig(lab, { rules });
  await Promise.all([startWatcher(lab, config), lab.startWorker(['--kubeconfig', proxy.kubeconfig])]);
});
afterAll(() => lab?.stop());

async function deleteOwner(name) {
  const owner = await kube.create(make.secret(shops[name].ns, name, {}, { finalizers: [finalizerOf(name)] }));
  await kube.delete(owner);
  return { owner, id: await workflowFor(lab, owner) };
}

const releaseByHand = (object) => kube.patch(object, { metadata: { finalizers: null } });

test.concurrent.each([
  ['skip', 'skip', {}],
  ['large-skip', 'skip', {}],
  ['release', 'release', { finalizer: finalizerOf('release') }],
])('a decision that comes while a recheck is planning prunes nothing: %s', async (name, action, input) => {
  const shop = shops[name];
  const before = await shop.names();
  writeFileSync(join(shop.dir, 'all.yaml'), 'null');
  const { owner, id } = await deleteOwner(name);
  const { blockers } = await untilBlocked(lab, id, 'cleanup-failing');
  const skipAt = blockers[0].next.findIndex((command) => command.startsWith('teardown skip'));
  expect(blockers[0].risks[skipAt]).toMatch(new RegExp(`Removes ${finalizerOf(name)} .* ends forced`));

  // The sources are read after this list.
  const decide = async () => {
    shop.desire(['wanted']);
    await signal(id, action, { ...input, reason: 'do not prune' });
  };
  proxy.intercept(({ path }) => path.endsWith(`/${shop.ns}/configmaps`), decide, { times: 1 });
  expect(await untilEnded(lab, id)).toMatchObject({
    outcome: 'forced',
    receipt: { decisions: [{ action, reason: 'do not prune', uids: [owner.metadata.uid] }] },
  });
  expect([await shop.names(), await kube.get(owner)]).toEqual([before, undefined]);
});

test.concurrent('a misspelt kind blocks, even where the rule releases when its retries run out', async () => {
  const { owner, id } = await deleteOwner('misspelt');
  expect((await untilBlocked(lab, id, 'cleanup-failing')).blockers[0].evidence[0]).toContain('no kind "confimaps"');
  expect((await kube.get(owner)).metadata.finalizers).toEqual([finalizerOf('misspelt')]);
});

describe('once someone else has released the owner', () => {
  const STOPPED = { outcome: 'forced', note: expect.stringContaining('Something else released') };

  test.concurrent('no later wave goes', async () => {
    const shop = shops.between;
    const slow = applied(make.deployment(shop.ns, 'slow', { ...OURS, finalizers: [HOLD], replicas: 0 }));
    await kube.create(slow);
    const { owner, id } = await deleteOwner('between');
    await untilTerminating(lab, slow);
    await releaseByHand(owner);
    await releaseByHand(slow);

    const { receipt, ...report } = await untilEnded(lab, id);
    expect(report).toMatchObject(STOPPED);
    expect(receipt.leftovers.map(({ object }) => object.name)).toContain('stale');
    expect(await shop.names()).toEqual(['stale', 'wanted']);
  });

  test.concurrent('a round that has already begun deletes nothing', async () => {
    const shop = shops.within;
    const owner = make.secret(shop.ns, 'within');
    const isInRound = async () => {
      const id = await workflowFor(lab, await kube.get(owner));
      const { pendingActivities } = (await lab.temporalClient().workflow.getHandle(id).describe()).raw;
      return pendingActivities.some(({ activityType }) => activityType.name === 'deleteWave');
    };
    const watching = proxy.intercept(
      ({ path }) => path.endsWith(`/${shop.ns}/configmaps`),
      async () => {
        if (!(await isInRound())) return;
        watching.remove();
        await releaseByHand(owner);
      },
    );
    const { id } = await deleteOwner('within');
    expect(await untilEnded(lab, id)).toMatchObject(STOPPED);
    expect(await shop.names()).toEqual(['stale', 'wanted']);
  });

  test.concurrent('a plan that waited for approval is dropped, even when a smaller one needs none', async () => {
    const { owner, id } = await deleteOwner('large');
    await untilBlocked(lab, id, 'approval-needed');
    await releaseByHand(owner);
    shops.large.desire(['wanted', ...MANY.slice(1)]);

    expect(await untilEnded(lab, id)).toMatchObject(STOPPED);
    expect(await shops.large.names()).toEqual([...MANY, 'wanted']);
  });
});
