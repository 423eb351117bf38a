import { account, ACCOUNT_FINALIZER, OPERATOR, payerList } from '../lab/accounts.js';
import * as make from '../lab/fixtures.js';
import { startReceiver } from '../lab/monitoring.js';
import { createShop, numbered } from '../lab/pruning.js';
import { policy, route, target } from '../lab/routes.js';
import { createAndDelete } from '../lab/stuck.js';
import { installPresetCrds, startWatcher, workflowFor, writeConfig } from '../lab/watching.js';
import { stepsFor } from './steps.js';

const tenantCrd = make.crd({ group: 'example.com', kind: 'Tenant' });
const TENANT = 'example.com/tenant';
const dependants = { type: 'dependants', kinds: ['configmaps'], label: TENANT };
const rule = (name, cleanup, rest) => ({
  name,
  kinds: ['tenants.example.com'],
  finalizer: `example.com/${name}`,
  retry: { attempts: 2, interval: '100ms' },
  cleanup,
  ...rest,
});

/** Starts the worker and the watcher, and returns the scenes of what runs unattended. */
export async function rules(lab, keep) {
  const { kube } = lab;
  const { decide, ended, firstId, handle, parked, start, untilOnTimer } = stepsFor(lab, keep);
  const [aws] = await Promise.all([lab.startAws(), installPresetCrds(lab), kube.installCrd(tenantCrd)]);
  const [scheduled, ruled] = [await createShop(lab, { stale: numbered('stale', 6) }), await createShop(lab)];
  await kube.createAll([
    ...['tenants', 'routes', OPERATOR].map((name) => make.namespace(name)),
    payerList(OPERATOR, '111122223333'),
  ]);
  const unserved = { type: 'workflow', workflowType: 'unserved', taskQueue: 'nobody', timeout: '500ms' };
  const zombies = { minAge: '0s', maxPerSweep: 1 };
  const config = writeConfig(lab, {
    guards: { protectedNamespaces: ['guarded'] },
    prune: [{ name: 'scheduled', every: '3650d', provider: scheduled.provider }],
    rules: [
      { preset: 'vitistack-security-policy' },
      { preset: 'aws-account-operator', retry: { interval: '50ms' }, with: { zombies } },
      rule('dependants', dependants),
      rule('patient', dependants, { headStart: '1h' }),
      rule('failing', unserved),
      rule('pruning', { type: 'prune', provider: ruled.provider }),
    ],
  });
  const receiver = await startReceiver();
  lab.onStop(receiver.close);
  const env = { TEARDOWN_WEBHOOK_URL: receiver.url };
  await Promise.all([startWatcher(lab, config), lab.startWorker(['--config', config], { env })]);

  const cleanupOf = async (manifest) => workflowFor(lab, await createAndDelete(lab, manifest));
  const tenant = (name) => make.custom(tenantCrd, 'tenants', name, { finalizers: [`example.com/${name}`] });

  async function routeDetached() {
    await kube.create(policy('routes', 'shared', [target('web'), target('other')]));
    await ended('cleanup-route', await cleanupOf(route('routes', 'web')), 'clean');
  }

  async function dependantsDeleted() {
    await kube.create(make.configMap('tenants', 'own', { labels: { [TENANT]: 'dependants' } }));
    await ended('cleanup-dependants', await cleanupOf(tenant('dependants')), 'clean');
  }

  async function operatorWentFirst() {
    const id = await cleanupOf(tenant('patient'));
    await untilOnTimer(id);
    await keep('cleanup-head-start.parked', id);
    await kube.patch(tenant('patient'), { metadata: { finalizers: [] } });
    await ended('cleanup-head-start', id, 'clean');
  }

  async function failingThenAborted() {
    const id = await cleanupOf(tenant('failing'));
    await parked('cleanup-child', id, 'cleanup-failing');
    await decide(id, 'abort');
    await ended('cleanup-child', id, 'incomplete');
  }

  const pruned = async () => ended('cleanup-prune', await cleanupOf(tenant('pruning')), 'clean');

  async function deniedAccountReleased() {
    const id = await cleanupOf(account(OPERATOR, 'denied', { awsAccountID: (await aws.createAccount()).id }));
    await parked('cleanup-account', id, 'cleanup-failing');
    await decide(id, 'release', { finalizer: ACCOUNT_FINALIZER });
    await ended('cleanup-account', id, 'forced');
  }

  async function sweepApproved() {
    await kube.createAll(['a', 'b'].map((name) => account(OPERATOR, name, { accountPool: 'default' })));
    const id = await start('collect-zombies', '--config', config);
    await decide(id, 'approve', { plan: (await parked('sweep', id, 'approval-needed')).plan });
    await ended('sweep', id, 'clean');
  }

  async function scheduledPruneApproved() {
    await lab.temporalClient().schedule.getHandle(`teardown-schedule:${lab.clusterId}:prune:scheduled`).trigger();
    const id = await firstId("WorkflowId STARTS_WITH 'prune:scheduled'");
    await decide(id, 'approve', { plan: (await parked('prune-scheduled', id, 'approval-needed')).plan });
    await ended('prune-scheduled', id, 'clean');
  }

  async function notified() {
    const id = await firstId("WorkflowType = 'notify'");
    await handle(id).result();
    await keep('notify', id);
  }

  return [
    routeDetached,
    dependantsDeleted,
    operatorWentFirst,
    failingThenAborted,
    pruned,
    deniedAccountReleased,
    sweepApproved,
    scheduledPruneApproved,
    notified,
  ];
}
