// A scene runs on the release, and returns `finish` for today's build. `meanwhile` happens while neither runs.
import { existsSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { account, OPERATOR, payerList } from '../lab/accounts.js';
import * as make from '../lab/fixtures.js';
import { until } from '../lab/index.js';
import { startReceiver } from '../lab/monitoring.js';
import { areUntouched } from '../lab/plans.js';
import { createShop, numbered } from '../lab/pruning.js';
import { createHeld, eventsOf, HOLD } from '../lab/signalling.js';
import { createAndDelete, untilTerminating } from '../lab/stuck.js';
import { histories, readReport, untilBlocked, untilEnded, untilReport } from '../lab/teardowns.js';
import { installPresetCrds, workflowFor, writeConfig } from '../lab/watching.js';
import {
  firstId,
  heldDelete,
  heldPrune,
  heldReplace,
  heldTenant,
  letGo,
  listWorkflows,
  RELEASE,
  SOON,
  survivors,
  trigger,
} from './steps.js';

const SCRATCH = 'example.com/scratch-space';

/** The config, and what it names. */
export async function prepareServer(lab, release) {
  const expired = { annotations: { 'durable-teardown.dev/expires': '2020-01-01' } };
  const [tenant, large, small, [, , , , ...expiring]] = await Promise.all([
    heldTenant(lab),
    createShop(lab, { stale: numbered('stale', 6) }),
    createShop(lab),
    lab.kube.createAll([
      ...['expiring', 'scratch', OPERATOR].map((name) => make.namespace(name)),
      payerList(OPERATOR, '111122223333'),
      ...['a', 'b'].map((name) => make.configMap('expiring', name, expired)),
    ]),
    installPresetCrds(lab, /aws/),
  ]);
  const config = writeConfig(lab, {
    expire: [{ kinds: ['configmaps'], namespaces: ['expiring'], maxAtOnce: 1 }],
    prune: Object.entries({ large, small }).map(([name, { provider }]) => ({ name, every: '3650d', provider })),
    rules: [
      tenant.rule,
      { preset: 'aws-account-operator', with: { zombies: { minAge: '0s', maxPerSweep: 1 } } },
      {
        name: 'scratch-space',
        kinds: ['configmaps'],
        namespaces: ['scratch'],
        finalizer: SCRATCH,
        cleanup: {
          type: 'workflow',
          workflowType: 'removeScratchSpace',
          taskQueue: 'scratch-space',
          parameters: { prefix: 'scratch-' },
        },
      },
    ],
  });
  const failingFor = new Set();
  const receiver = await startReceiver(({ body }) => [[...failingFor].some((ns) => body.id.includes(ns)) ? 503 : 200]);
  lab.onStop(receiver.close);
  return { release, config, tenant, large, small, expiring, receiver, failingFor };
}

const noticesOf = ({ calls }, id) => calls.filter(({ body }) => body.id === id);

export const SERVER_SCENES = {
  async 'a teardown that waits for the second of two objects reports it'(old) {
    const { ns, objects } = await createHeld(old, { count: 2 });
    const id = await old.start('delete', 'configmap/held-0', 'configmap/held-1', '-n', ns, '--stuck-after', '8s');
    const waits = async () =>
      eventsOf((await histories(old, id))[0], 'activityTaskScheduled').filter(
        (event) => event.activityTaskScheduledEventAttributes.activityType.name === 'waitUntilGone',
      );
    const { eventTime } = await until('the wait to begin', async () => (await waits())[0]);
    // 0.1.0 counts an object that goes in mid-wait as progress again in each later wait, and so never blocks.
    await until('the middle of the wait', () => Date.now() / 1000 > Number(eventTime.seconds) + 4);
    await letGo(old, objects[0]);
    await until('the next wait to begin', async () => (await waits()).length > 1);
    return {
      async meanwhile() {
        expect(await readReport(old, id)).toMatchObject({ outcome: 'running', blockers: [] });
      },
      async finish(today) {
        const { blockers } = await untilBlocked(today, id, 'finalizer-pending');
        expect(blockers.map(({ object }) => object.name)).toEqual(['held-1']);
        expect(await today.finish('release', id, ...RELEASE)).toMatchObject({
          outcome: 'forced',
          receipt: { counts: { deleted: 2, released: 1 } },
        });
        expect(await survivors(today, objects)).toEqual([]);
      },
    };
  },

  async 'a blocked teardown keeps its decisions, and is not announced twice'(old, { receiver }) {
    const first = 'nobody.example.org/first';
    const { objects, args } = await heldDelete(old, [first, HOLD]);
    const id = await old.start(...args);
    await untilBlocked(old, id, 'finalizer-pending');
    await old.run('release', id, '--finalizer', first, '--reason', 'before the upgrade');
    await untilReport(
      old,
      id,
      'only the other finalizer to block',
      ({ blockers }) => `${blockers.map(({ finalizer }) => finalizer)}` === HOLD,
    );
    await until('the notice', () => noticesOf(receiver, id).length > 0);
    return {
      async finish(today) {
        expect(await today.run('status', id)).toMatchObject({ outcome: 'blocked', blockers: [{ finalizer: HOLD }] });
        expect(await areUntouched(today, [objects[1]])).toBe(true);
        const { outcome, receipt } = await today.finish('release', id, ...RELEASE);
        expect([outcome, receipt.counts.deleted]).toEqual(['forced', 2]);
        expect(receipt.decisions).toMatchObject([
          { action: 'release', finalizer: first, reason: 'before the upgrade' },
          { action: 'release', finalizer: HOLD, reason: 'checked' },
        ]);
        expect(await survivors(today, objects)).toEqual([]);
        const events = () => noticesOf(receiver, id).map(({ body }) => body.event);
        await until('the last notice', () => events().includes('forced'));
        expect(events()).toEqual(['blocked', 'forced']);
      },
    };
  },

  async 'the same command attaches to a paged plan, and its pages are read and closed'(old) {
    const { ns, objects } = await createHeld(old);
    const names = numbered('x'.repeat(200), 250);
    const labels = { app: 'paged' };
    await old.kube.patch(objects[0], { metadata: { labels } });
    await old.kube.createAll(names.map((name) => make.configMap(ns, name, { labels })));
    const args = ['delete', 'configmaps', '-l', 'app=paged', '-n', ns, ...SOON];
    const id = await old.start(...args);
    await untilBlocked(old, id, 'finalizer-pending');
    const page = await firstId(old.temporalClient(), "WorkflowType = 'planPage' AND ExecutionStatus = 'Running'");
    const left = () => old.kube.list('v1', 'ConfigMap', { namespace: ns, labelSelector: 'app=paged' });
    return {
      async finish(today) {
        expect(await left()).toHaveLength(251);
        expect(await today.finish(...args, '--yes', '--release-finalizer', HOLD)).toMatchObject({
          id,
          outcome: 'forced',
          receipt: { counts: { planned: 251, deleted: 251, released: 1 } },
        });
        expect(await left()).toEqual([]);
        await today.temporalClient().workflow.getHandle(page).result();
        const record = await today.run('status', id, '--objects');
        expect(record.objects.filter(({ fate }) => fate === 'deleted')).toHaveLength(251);
      },
    };
  },

  async 'a claim that arrives in a planned namespace waits for approval'(old) {
    const { ns, objects } = await heldDelete(old);
    const id = await old.start('delete', `namespace/${ns}`, ...SOON);
    await untilBlocked(old, id, 'finalizer-pending');
    const claim = make.claim(ns, 'data');
    return {
      async meanwhile() {
        await old.kube.create(claim);
        await letGo(old, objects[0]);
      },
      async finish(today) {
        await today.run('retry', id);
        const { blockers } = await untilBlocked(today, id, 'approval-needed');
        expect(blockers).toMatchObject([{ evidence: [expect.stringContaining(`${ns}/data`)] }]);
        expect(await areUntouched(today, [claim, objects[1], make.namespace(ns)])).toBe(true);
        expect(await today.finish('approve', id, '--plan', blockers[0].plan)).toMatchObject({
          outcome: 'clean',
          receipt: { counts: { arrived: 1 } },
        });
        expect(await survivors(today, [claim, make.namespace(ns)])).toEqual([]);
      },
    };
  },

  async 'a teardown that waits for approval takes the digest that the release showed'(old, { expiring }) {
    const id = await firstId(old.temporalClient(), "WorkflowType = 'teardown' AND TeardownNamespace = 'expiring'");
    const { plan } = await untilBlocked(old, id, 'approval-needed');
    return {
      async finish(today) {
        expect(await areUntouched(today, expiring)).toBe(true);
        expect(await today.finish('approve', id, '--plan', plan)).toMatchObject({
          outcome: 'clean',
          receipt: { counts: { deleted: 2 }, decisions: [{ action: 'approve' }] },
        });
        expect(await survivors(today, expiring)).toEqual([]);
      },
    };
  },

  async 'a prune deletes the rest of its plan, and keeps what is desired'(old) {
    const { shop, held, args } = await heldPrune(old);
    const id = await old.start(...args);
    await untilBlocked(old, id, 'finalizer-pending');
    return {
      async finish(today) {
        expect(await shop.names()).toEqual(['held', 'stale', 'wanted']);
        expect(await today.finish('release', id, ...RELEASE)).toMatchObject({
          outcome: 'forced',
          receipt: { counts: { deleted: 2 }, decisions: [{ uids: [held.metadata.uid] }] },
        });
        expect(await shop.names()).toEqual(['wanted']);
      },
    };
  },

  async 'a replacement creates its Secret from the staged copy, and removes the copy'(old) {
    const { args, secrets } = await heldReplace(old);
    const id = await old.start(...args);
    await untilBlocked(old, id, 'finalizer-pending');
    return {
      async finish(today) {
        expect(Object.keys(await secrets())).toEqual(['login', expect.stringMatching(/^teardown-replace-/)]);
        expect(await today.finish('release', id, ...RELEASE)).toMatchObject({
          outcome: 'forced',
          replacements: [{ state: 'recreated' }],
          receipt: { leftovers: [] },
        });
        expect(await secrets()).toEqual({ login: 'after' });
      },
    };
  },

  async 'a cleanup deletes the remaining dependants, and releases their owner'(old, { tenant: objects }) {
    const { tenant, held, secret } = objects;
    await old.kube.delete(tenant);
    const id = await workflowFor(old, tenant);
    await untilTerminating(old, held);
    return {
      async finish(today) {
        expect(await survivors(today, [tenant, secret])).toHaveLength(2);
        await letGo(today, held);
        await untilEnded(today, id);
        expect(await today.run('status', id)).toMatchObject({ outcome: 'clean', receipt: { leftovers: [] } });
        expect(await survivors(today, [tenant, held, secret])).toEqual([]);
      },
    };
  },

  async "a cleanup waits for the user's workflow that the release started"(old, { release }) {
    const object = await createAndDelete(old, make.configMap('scratch', 'job', { finalizers: [SCRATCH] }));
    const folder = join(old.dir, `scratch-${object.metadata.uid}`);
    mkdirSync(folder);
    const id = await workflowFor(old, object);
    const children = "WorkflowType = 'removeScratchSpace'";
    await firstId(old.temporalClient(), children);
    return {
      async finish(today) {
        expect(await survivors(today, [object])).toEqual(['job']);
        // Users keep their own workers as they are.
        today.spawn(process.execPath, [join(release.dir, 'examples/own-workflow/worker.js'), today.dir]);
        await untilEnded(today, id);
        expect((await today.run('status', id)).outcome).toBe('clean');
        expect([existsSync(folder), await survivors(today, [object])]).toEqual([false, []]);
        expect(await listWorkflows(today.temporalClient(), children)).toHaveLength(1);
      },
    };
  },

  async 'a zombie sweep that waits for approval deletes its accounts'(old, { config }) {
    const zombies = await old.kube.createAll(
      ['a', 'b'].map((name) => account(OPERATOR, name, { accountPool: 'default' })),
    );
    const id = await old.start('collect-zombies', '--config', config);
    const { plan } = await untilBlocked(old, id, 'approval-needed');
    return {
      async finish(today) {
        expect(await areUntouched(today, zombies)).toBe(true);
        expect(await today.finish('approve', id, '--plan', plan)).toMatchObject({
          outcome: 'clean',
          receipt: { counts: { deleted: 2 } },
        });
        expect(await survivors(today, zombies)).toEqual([]);
      },
    };
  },

  async 'a scheduled prune that waits for approval runs its plan'(old, { large }) {
    await trigger(old.temporalClient(), old, 'large');
    const id = await firstId(old.temporalClient(), "WorkflowId STARTS_WITH 'prune:large'");
    const { plan } = await untilBlocked(old, id, 'approval-needed');
    return {
      async finish(today) {
        expect(await large.names()).toHaveLength(7);
        expect(await today.finish('approve', id, '--plan', plan)).toMatchObject({
          outcome: 'clean',
          receipt: { counts: { deleted: 6 } },
        });
        expect(await large.names()).toEqual(['wanted']);
      },
    };
  },

  async 'a run that a Schedule of the release starts during the upgrade prunes'(old, { small }) {
    const client = old.temporalClient();
    let id;
    return {
      async meanwhile() {
        await trigger(client, old, 'small');
        id = await firstId(client, "WorkflowId STARTS_WITH 'prune:small'");
        expect((await readReport(old, id)).outcome).toBe('running');
      },
      async finish(today) {
        await untilEnded(today, id);
        expect(await today.run('status', id)).toMatchObject({ outcome: 'clean', receipt: { counts: { deleted: 1 } } });
        expect(await small.names()).toEqual(['wanted']);
      },
    };
  },

  // It opens last, since each failed call doubles the wait for the next.
  async 'a notice that the webhook turned down is delivered'(old, { receiver, failingFor }) {
    const { ns } = await createHeld(old, { finalizers: [] });
    failingFor.add(ns);
    const id = await old.start('delete', 'configmap/held-0', '-n', ns);
    await until('a call to fail', () => noticesOf(receiver, id).some(({ status }) => status === 503));
    const delivered = () => noticesOf(receiver, id).filter(({ status }) => status === 200);
    return {
      meanwhile: () => failingFor.clear(),
      async finish() {
        await until('the notice', () => delivered().length > 0);
        expect(delivered().map(({ body }) => body)).toEqual([noticesOf(receiver, id)[0].body]);
      },
    };
  },
};
