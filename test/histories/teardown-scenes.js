import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as make from '../lab/fixtures.js';
import { finishJob, hookJob, openHelm } from '../lab/helm.js';
import { numbered } from '../lab/pruning.js';
import { createHeld, HOLD, startBlocked, startDirectly } from '../lab/signalling.js';
import { untilBlocked } from '../lab/teardowns.js';
import { stepsFor } from './steps.js';

export function teardowns(lab, keep) {
  const { kube } = lab;
  const { decide, ended, firstId, handle, parked, start } = stepsFor(lab, keep);

  async function namespacesInWaves() {
    const names = ['shop', 'stock'];
    await kube.createAll(
      names.flatMap((ns) => [make.namespace(ns), make.deployment(ns, 'app'), make.claim(ns, 'data')]),
    );
    await ended('teardown-namespaces', await start('delete', 'namespaces', ...names), 'clean');
  }

  async function pagedPlanReleased() {
    const { ns } = await createHeld(lab);
    await kube.createAll(numbered('x'.repeat(200), 250).map((name) => make.configMap(ns, name)));
    const id = await start('delete', 'configmaps', '--all', '-n', ns, '--stuck-after', '3s');
    await parked('teardown-paged', id, 'finalizer-pending');
    const page = await firstId("WorkflowType = 'planPage'");
    await keep('page.parked', page);
    await decide(id, 'release', { finalizer: HOLD });
    await ended('teardown-paged', id, 'forced');
    await handle(page).result();
    await keep('page', page);
  }

  async function strayThenSkipped() {
    const { id } = await startBlocked(lab);
    await handle(id).signal('release', 'not an object');
    await handle(id).signal('unheard-of');
    await handle(id).signal('retry');
    await parked('teardown-signals', id, 'finalizer-pending');
    await handle(id).signal('skip', { reason: 'a scene' });
    await ended('teardown-signals', id, 'incomplete');
  }

  async function cancelled() {
    const { id } = await startBlocked(lab);
    await handle(id).cancel();
    await ended('teardown-cancelled', id, 'incomplete');
  }

  async function lateAndApproved() {
    const { objects } = await createHeld(lab, { finalizers: [] });
    const id = await startDirectly(lab, objects, { approveAfterMs: 0 });
    const { plan } = await parked('teardown-approval', id, 'approval-needed');
    await decide(id, 'approve', { plan });
    await ended('teardown-approval', id, 'clean');
  }

  async function arrivalApproved() {
    const { ns, objects } = await createHeld(lab);
    const id = await start('delete', `namespace/${ns}`, '--stuck-after', '1s');
    await untilBlocked(lab, id);
    await kube.create(make.claim(ns, 'late'));
    await kube.patch(objects[0], { metadata: { finalizers: [] } });
    await untilBlocked(lab, id, 'approval-needed');
    const { blockers } = await parked('teardown-arrival', id, 'approval-needed');
    await decide(id, 'approve', { plan: blockers[0].plan });
    await ended('teardown-arrival', id, 'clean');
  }

  async function mendedInALaterRun() {
    const timing = { eventsPerRun: 30, firstRecheckMs: 2000 };
    const { id, objects } = await startBlocked(lab, { timing });
    await parked('teardown-continued', id, 'finalizer-pending');
    await kube.patch(objects[0], { metadata: { finalizers: [] } });
    await ended('teardown-continued', id, 'clean');
  }

  async function amended() {
    const { ns } = await createHeld(lab);
    const args = ['delete', 'configmap/held-0', '-n', ns, '--stuck-after', '1s'];
    const id = await start(...args);
    await untilBlocked(lab, id);
    await start(...args, '--release-finalizer', HOLD);
    await ended('teardown-amended', id, 'forced');
  }

  async function refusedByTheWorker() {
    await kube.createAll([make.namespace('guarded')]);
    await ended('teardown-refused', await start('delete', 'namespace/guarded'), 'refused');
  }

  async function releaseWithHooks() {
    const hooks = [hookJob('before', 'pre-delete', { policy: 'hook-succeeded' }), hookJob('after', 'post-delete')];
    await (await openHelm(lab)).install('charted', 'app', [make.configMap(undefined, 'settings'), ...hooks]);
    const id = await start('delete', '--helm-release', 'charted/app');
    await finishJob(lab, 'charted', 'before');
    await finishJob(lab, 'charted', 'after', 1);
    await untilBlocked(lab, id, 'hook-failed');
    await keep('teardown-release.parked', id);
    await decide(id, 'skip');
    await ended('teardown-release', id, 'forced');
  }

  return [
    releaseWithHooks,
    namespacesInWaves,
    pagedPlanReleased,
    strayThenSkipped,
    cancelled,
    lateAndApproved,
    arrivalApproved,
    mendedInALaterRun,
    amended,
    refusedByTheWorker,
  ];
}

/** On a cluster of its own. */
export async function wholeCluster(lab, keep) {
  const { ended, start } = stepsFor(lab, keep);
  const dns = make.deployment('kube-system', 'external-dns');
  dns.spec.template.spec.containers[0].args = ['--interval=1s'];
  const config = join(lab.dir, 'config.json');
  const backup = { directory: join(lab.dir, 'backups') };
  writeFileSync(config, JSON.stringify({ apiVersion: 'durable-teardown.dev/v1', kind: 'Config', backup }));
  await Promise.all([lab.kube.createAll([dns, make.namespace('last')]), lab.startWorker(['--config', config])]);
  await ended('teardown-cluster', await start('delete', '--whole-cluster', 'lab', '--keep-data'), 'clean');
}
