import { parse } from 'yaml';
import { account } from '../lab/accounts.js';
import * as make from '../lab/fixtures.js';
import { startLab, until } from '../lab/index.js';
import { createShop } from '../lab/pruning.js';
import { frozen, startReplacement } from '../lab/replacing.js';
import { newNamespace } from '../lab/namespaces.js';
import { createHeld, HOLD, startBlocked } from '../lab/signalling.js';
import { histories, startTeardown, untilEnded, untilReport } from '../lab/teardowns.js';
import { endOf, installPresetCrds, startWatcher, writeConfig } from '../lab/watching.js';

const FINALIZER = 'example.com/cleanup';
let lab, worker, large;

beforeAll(async () => {
  lab = await startLab();
  const cleanup = { type: 'dependants', kinds: ['configmaps'], label: 'owner' };
  const config = writeConfig(lab, { rules: [{ name: 'owners', kinds: ['secrets'], finalizer: FINALIZER, cleanup }] });
  [worker] = await Promise.all([lab.startWorker(), startWatcher(lab, config), installPresetCrds(lab, /^aws/)]);
});
afterAll(() => lab?.stop());

const exportOf = async (id) => (await lab.teardown(['status', id, '--objects', '-o', 'json'])).json;
const fatesOf = ({ objects }) => objects.map(({ name, fate }) => `${name} ${fate}`).sort();

/** What retention does to a closed run. */
async function expire(workflowId, runId) {
  const { workflowService, workflow } = lab.temporalClient();
  await workflowService.deleteWorkflowExecution({ namespace: 'default', workflowExecution: { workflowId, runId } });
  const history = () => workflow.getHandle(workflowId, runId).fetchHistory();
  await until('the history to go', () =>
    history().then(
      () => false,
      () => true,
    ),
  );
}

describe('the record of', () => {
  test.concurrent(
    'a teardown lists its plan while it is open, and fates and decisions after several runs',
    async () => {
      const timing = { firstRecheckMs: 200, longestRecheckMs: 500, eventsPerRun: 30 };
      const { id, handle, objects } = await startBlocked(lab, { count: 2, timing });
      const open = await lab.teardown(['status', id, '--objects']);
      expect(open.stdout).toMatch(/^FATE .*\n(pending +1 +ConfigMap .* blocked: finalizer-pending\n){2}$/);
      await until('a second run', async () => (await histories(lab, id)).length > 1);

      const [first, second] = objects.map(({ metadata }) => metadata.uid);
      await handle.signal('release', { finalizer: HOLD, uid: first, reason: 'gone', by: 'ops' });
      await untilReport(
        lab,
        id,
        'the release',
        ({ receipt, blockers }) => receipt.counts.released && blockers.length === 1,
      );
      await handle.signal('skip', { reason: 'stays' });
      await untilEnded(lab, id);
      const { stdout } = await lab.teardown(['status', id, '--objects', '-o', 'yaml']);
      expect(parse(stdout)).toMatchObject({
        outcome: 'incomplete',
        missing: [],
        objects: [
          { uid: first, fate: 'deleted', decisions: [{ action: 'release', finalizer: HOLD, by: 'ops' }] },
          { uid: second, fate: 'left', why: 'skipped', decisions: [{ action: 'skip' }] },
        ],
      });
    },
  );

  test.concurrent('a prune has what it deleted, and not what was desired', async () => {
    const { json } = await (await createShop(lab)).prune();
    expect(fatesOf(await exportOf(json.id))).toEqual(['stale deleted']);
  });

  test.concurrent('a replacement has the old object and the new one', async () => {
    const ns = await newNamespace(lab, 'replace');
    const old = await lab.kube.create(frozen(ns, 'settings', '1'));
    const id = await startReplacement(lab, frozen(ns, 'settings', '2'));
    await untilEnded(lab, id);
    expect((await exportOf(id)).objects).toMatchObject([
      { uid: old.metadata.uid, fate: 'deleted' },
      { uid: (await lab.kube.get(old)).metadata.uid, fate: 'recreated' },
    ]);
  });

  test.concurrent('a cleanup has its dependants and the object that it released', async () => {
    const ns = await newNamespace(lab, 'cleanup');
    const [owner] = await lab.kube.createAll([
      make.secret(ns, 'owner', {}, { finalizers: [FINALIZER] }),
      make.configMap(ns, 'dependant', { labels: { owner: 'owner' } }),
    ]);
    await lab.kube.delete(owner);
    const record = await exportOf((await endOf(lab, owner)).id);
    expect([fatesOf(record), record.missing]).toEqual([['dependant deleted', 'owner released'], []]);
  });

  test.concurrent('a sweep has its zombies', async () => {
    const ns = await newNamespace(lab, 'pool');
    await lab.kube.create(account(ns, 'zombie', { accountPool: 'default' }, { finalizers: [] }));
    const rule = { preset: 'aws-account-operator', namespaces: [ns], with: { zombies: { minAge: '0s' } } };
    const config = writeConfig(lab, { rules: [rule] });
    const { json } = await lab.teardown(['collect-zombies', '--config', config, '--yes', '-o', 'json']);
    expect(fatesOf(await exportOf(json.id))).toEqual(['zombie deleted']);
  });

  test.concurrent('a plan in pages has every object', async () => {
    const { ns } = await createHeld(lab, { count: 0 });
    const named = (index) => make.configMap(ns, `${'x'.repeat(240)}-${index}`, { labels: { app: 'old' } });
    const objects = await lab.kube.createAll(Array.from({ length: 200 }, (_, index) => named(index)));
    large = await startTeardown(lab, ['cm', '-n', ns, '-l', 'app=old']);
    await untilEnded(lab, large);
    const record = await exportOf(large);
    expect(record.objects.map(({ uid, fate }) => [uid, fate]).sort()).toEqual(
      objects.map(({ metadata }) => [metadata.uid, 'deleted']).sort(),
    );
    expect(record.missing).toEqual([]);
  });
});

test('with no worker the record is still there, and says so when a page has expired', async () => {
  await worker.kill();
  expect((await exportOf(large)).objects).toHaveLength(200);
  const [{ events }] = await histories(lab, large);
  const { plan } = JSON.parse(Buffer.from(events[0].workflowExecutionStartedEventAttributes.input.payloads[0].data));
  await expire(`${plan.contents.pagePrefix}1`);
  const { json, stderr } = await lab.teardown(['status', large, '--objects', '-o', 'json']);
  expect(json.missing).toEqual([expect.stringMatching(/has expired.* pages\. 200 of 200 objects are not listed/)]);
  expect(stderr).toContain(`warning: ${json.missing[0]}`);
});
