import { stripVTControlCharacters } from 'node:util';
import * as make from '../lab/fixtures.js';
import { startLab, until } from '../lab/index.js';
import { newNamespace } from '../lab/namespaces.js';
import { play } from '../lab/order.js';
import { paste } from '../lab/pasting.js';
import { objectsIn, planOf, refusalsIn } from '../lab/plans.js';
import { asLimitedUser } from '../lab/stuck.js';
import { productWrites, startTeardown, untilBlocked, untilEnded } from '../lab/teardowns.js';
import { project } from './stand-ins.js';

const HELD = { finalizer: 'acme.test/cleanup' };
const DRIVER = 'disks.acme.test';
const containers = [{ name: 'main', image: 'example.com/app:1' }];
let lab, workerProxy;

beforeAll(async () => {
  lab = await startLab();
  workerProxy = await lab.startProxy();
  await lab.startWorker(['--kubeconfig', workerProxy.kubeconfig]);
});
afterAll(() => lab?.stop());

const stage = (describe, mayFinish) => play(lab, project(describe), mayFinish);
const plan = (words) => planOf(lab, words.split(' '));
const remove = async (words) =>
  (await lab.teardown(['delete', ...words.split(' '), '--yes', '--timeout', '2m', '-o', 'json'])).json;
async function pruneAs({ env }, ns, undesired) {
  for (const { apiVersion, kind, metadata } of undesired) {
    const input = JSON.stringify({ apiVersion, kind, metadata: { ...metadata, labels: { old: 'yes' } } });
    await lab.kubectl(['apply', '--server-side', '--field-manager', 'ci', '-f', '-'], { input });
  }
  const owned = ['-l', 'old=yes', '--kinds', 'configmaps,deployments', '--field-manager', 'ci', '-n', ns];
  const args = ['prune', '-f', '-', ...owned, '--yes', '-o', 'json', '--cluster-id', lab.clusterId];
  return (await lab.teardown(args, { env, input: JSON.stringify(make.configMap(ns, 'desired')) })).json;
}
const viasIn = (planned) => objectsIn(planned).map(({ name, via }) => `${name} ${via}`);

describe('what it destroys', () => {
  test.concurrent('a volume is shown, left to its provisioner and waited for, and its Secret outlives it', async () => {
    let isUp = false;
    const parameters = {
      'csi.storage.k8s.io/provisioner-secret-name': 'key',
      'csi.storage.k8s.io/provisioner-secret-namespace': 'films',
    };
    const { ids, reclaimed, areIntact } = await stage(
      ({ add, storage, namespaces }) => ({
        homes: namespaces('films'),
        key: add('Secret', 'films/key'),
        ...storage('films', DRIVER, { parameters }),
      }),
      () => isUp,
    );
    const { stdout } = await lab.teardown(['plan', 'ns/films']);
    expect(stdout).toMatch(
      /^Plan for .*\n\nData:\n {2}destroyed: 1Gi volume pv-films \(handle vol-films, disks.acme.test, claim films\/data\)\n/,
    );

    const id = await startTeardown(lab, ['ns/films', '--stuck-after', '1s']);
    const { blockers } = await untilBlocked(lab, id, 'volume-unreclaimed');
    expect(blockers).toMatchObject([{ object: { name: 'pv-films' }, message: expect.stringContaining('vol-films') }]);
    expect(await areIntact(ids.volume, ids.key, ...ids.homes)).toBe(true);
    isUp = true;
    expect(await untilEnded(lab, id)).toMatchObject({ outcome: 'clean', receipt: { leftovers: [] } });
    expect([...reclaimed]).toEqual([ids.volume]);
  });

  test.concurrent('data goes only once its name is typed, and a named volume not ahead of its reclaim', async () => {
    const { ids, reclaimed, areIntact } = await stage(({ storage, namespaces }) => ({
      homes: namespaces('named'),
      ...storage('named', DRIVER),
    }));
    const atTerminal = (words, answer) =>
      paste(lab, `echo ${answer} | script -qec 'teardown delete ${words}' /dev/null`);
    const declined = await atTerminal('ns/named', 'yes');
    expect(declined.code).toBe(3);
    expect(stripVTControlCharacters(declined.stdout)).toMatch(
      /This destroys the data of 1 volume \(1Gi\)\.\s.*Type "named" to confirm/s,
    );
    expect(await areIntact(ids.claim)).toBe(true);

    expect((await atTerminal('deploy/db pvc/data pv/pv-named -n named', 'lab')).code).toBe(0);
    expect([...reclaimed]).toEqual([ids.volume]);
  });

  test.concurrent('a retained volume stays as a leftover, whose command says that the disk is forgotten', async () => {
    const { ids, areIntact, untilGone } = await stage(({ storage, namespaces }) => ({
      homes: namespaces('kept'),
      ...storage('kept', DRIVER, { policy: 'Retain' }),
    }));
    expect((await plan('ns/kept')).impact.volumes).toMatchObject([
      { fate: 'retained', size: '1Gi', handle: 'vol-kept' },
    ]);
    const { outcome, receipt } = await remove('ns/kept');
    expect([outcome, receipt.leftovers]).toMatchObject(['clean', [{ object: { name: 'pv-kept' } }]]);
    expect(await areIntact(ids.volume)).toBe(true);
    const { stderr } = await paste(lab, `${receipt.leftovers[0].remove} --yes`);
    expect(stderr).toContain("drops the cluster's last record of that disk");
    await untilGone(ids.volume);
  });

  test.concurrent('snapshots, load balancers and what lies outside the cluster open the plan', async () => {
    const group = 'snapshot.storage.k8s.io';
    const managed = { finalizer: 'finalizer.managedresource.crossplane.io' };
    const { ids, stored } = await stage(({ add, namespaces }) => ({
      homes: namespaces('effects'),
      snapshot: add(`VolumeSnapshot.${group}`, 'effects/daily', {}),
      content: add(
        `VolumeSnapshotContent.${group}`,
        'daily-1',
        { deletionPolicy: 'Delete', volumeSnapshotRef: { namespace: 'effects', name: 'daily' } },
        { finalizer: 'acme.test/snapshot', status: { snapshotHandle: 'snap-1' } },
      ),
      service: add('Service', 'effects/front', { type: 'LoadBalancer', ports: [{ port: 80 }] }),
      bucket: add('Bucket.acme.test', 'effects/gone', {}, managed),
      orphan: add('Bucket.acme.test', 'effects/left', { deletionPolicy: 'Orphan' }, managed),
    }));
    await lab.kube.patchStatus(stored.get(ids.service), {
      status: { loadBalancer: { ingress: [{ ip: '192.0.2.7' }] } },
    });
    const planned = await plan('ns/effects');
    expect(planned).toMatchObject({ code: 0, warnings: [] });
    expect(planned.impact).toMatchObject({
      snapshots: [{ fate: 'destroyed', handle: 'snap-1', boundTo: { name: 'daily' } }],
      loadBalancers: [{ object: { name: 'front' }, addresses: ['192.0.2.7'] }],
      external: [
        { fate: 'deleted', objects: [{ name: 'gone' }] },
        { fate: 'orphaned', objects: [{ name: 'left' }] },
      ],
    });
    expect(viasIn(planned)).toContain('daily-1 reclaimed');
  });

  test.concurrent('a volume that was shown as retained is not destroyed once its policy has changed', async () => {
    let isUp = false;
    const { ids, stored, begun, areIntact } = await stage(
      ({ add, storage, namespaces }) => ({
        homes: namespaces('flipped'),
        first: add('Gate.flipped.test', 'flipped/first', {}, { finalizer: 'flipped.test/hold' }),
        ...storage('flipped', DRIVER, { policy: 'Retain' }),
      }),
      () => isUp,
    );
    const id = await startTeardown(lab, ['ns/flipped']);
    await until('the first wave', () => begun.has(ids.first));
    const setPolicy = (persistentVolumeReclaimPolicy) =>
      lab.kube.patch(stored.get(ids.volume), { spec: { persistentVolumeReclaimPolicy } });
    await setPolicy('Delete');
    isUp = true;
    expect((await untilBlocked(lab, id, 'protected')).blockers[0].message).toContain('the plan did not show');
    expect(await areIntact(ids.claim)).toBe(true);
    await setPolicy('Retain');
    expect([(await untilEnded(lab, id)).outcome, await areIntact(ids.volume)]).toEqual(['clean', true]);
  });

  test.concurrent('a claim that is gone already is not called clean while its disk waits', async () => {
    let isUp = false;
    const { ids, stored, untilGone } = await stage(
      ({ storage, namespaces }) => ({ homes: namespaces('before'), ...storage('before', DRIVER) }),
      () => isUp,
    );
    for (const id of [ids.app, ids.claim]) await lab.kube.delete(stored.get(id));
    await untilGone(ids.claim);
    const id = await startTeardown(lab, ['pvc/before/data', '--stuck-after', '1s']);
    await untilBlocked(lab, id, 'volume-unreclaimed');
    isUp = true;
    expect((await untilEnded(lab, id)).outcome).toBe('clean');
    expect(await lab.kube.get(stored.get(ids.volume))).toBeUndefined();
  });

  test.concurrent('a caller who cannot read volumes is told that the data may be destroyed', async () => {
    await stage(({ storage, operator, namespaces }) => [
      namespaces('blind'),
      storage('blind', DRIVER),
      operator('blind/admin', { '*': ['*'] }, { local: true }),
    ]);
    const kubeconfig = await lab.kubeconfigFor({ namespace: 'blind', serviceAccount: 'admin' });
    const { code, impact, unverified } = await plan(`deploy/db pvc/data --allow-unverified --kubeconfig ${kubeconfig}`);
    expect([code, impact.volumes]).toMatchObject([0, [{ fate: 'unknown', size: '1Gi' }]]);
    expect(unverified.flatMap(({ resources }) => resources)).toContain('persistentvolumes');
  });
});

describe('an inventory', () => {
  const kustomization = (add, path, entries, spec) =>
    add(
      'Kustomization.kustomize.toolkit.fluxcd.io',
      path,
      { prune: true, ...spec },
      { finalizer: 'finalizers.fluxcd.io', status: { inventory: { entries: entries.map((id) => ({ id })) } } },
    );

  test.concurrent(
    "is counted, and waited for after Flux has let go, and never deleted with the worker's rights",
    async () => {
      const spared = { annotations: { 'kustomize.toolkit.fluxcd.io/prune': 'disabled' } };
      const { ids, stored, untilGone } = await stage(({ add, namespaces }) => ({
        homes: namespaces('flux', 'site'),
        settings: add('ConfigMap', 'site/settings'),
        spared: add('ConfigMap', 'site/spared', undefined, spared),
        root: kustomization(add, 'flux/site', ['site_settings__ConfigMap', 'site_spared__ConfigMap']),
      }));
      const planned = await plan('kustomization/flux/site');
      expect(viasIn(planned)).toEqual(['site target', 'settings inventory']);
      expect(planned.impact.inventories).toMatchObject([{ fate: 'deleted', count: 1 }]);

      const id = await startTeardown(lab, ['kustomization/flux/site']);
      await untilGone(ids.root);
      await until(
        'the wait for the inventory',
        async () => (await lab.teardown(['status', id, '-o', 'json'])).json.progress[0]?.counts.ConfigMap,
      );
      expect(productWrites(lab, 'site')).toEqual([]);
      await lab.kube.delete(stored.get(ids.settings));
      expect(await untilEnded(lab, id)).toMatchObject({
        outcome: 'clean',
        receipt: { counts: { planned: 2, deleted: 2 }, leftovers: [{ object: { name: 'spared' } }] },
      });
    },
  );

  test.concurrent('refuses where it would take a volume ahead of its reclaim, or its provisioner', async () => {
    const { ids, stored } = await stage(({ add, operator, storage, namespaces }) => {
      namespaces('early');
      operator('early/quarry-provisioner', { '': ['persistentvolumes'] });
      const data = ['early_db_apps_Deployment', 'early_data__PersistentVolumeClaim'];
      kustomization(add, 'early/volume', [...data, '_pv-early__PersistentVolume']);
      kustomization(add, 'early/driver', [...data, 'early_quarry-provisioner_apps_Deployment']);
      return storage('early', 'quarry.test');
    });
    expect(refusalsIn(await plan('kustomization/early/volume'))).toEqual([]);
    expect(refusalsIn(await plan('kustomization/early/driver'))).toContain('unreclaimable pv-early');
    await lab.kube.patch(stored.get(ids.volume), { metadata: { finalizers: ['kubernetes.io/pv-protection'] } });
    expect(refusalsIn(await plan('kustomization/early/volume'))).toEqual(['unreclaimable pv-early']);
  });

  test.concurrent(
    'of a HelmRelease holds what only a later annotation keeps, and one elsewhere is not taken along',
    async () => {
      const labels = { 'helm.toolkit.fluxcd.io/name': 'app', 'helm.toolkit.fluxcd.io/namespace': 'charts' };
      const annotations = { 'meta.helm.sh/release-name': 'app' };
      const held = { finalizer: 'finalizers.fluxcd.io' };
      await stage(({ add, namespaces }) => {
        namespaces('charts', 'hub');
        add('HelmRelease.helm.toolkit.fluxcd.io', 'charts/app', {}, held);
        add('HelmRelease.helm.toolkit.fluxcd.io', 'hub/spoke', { kubeConfig: {} }, held);
        add('ConfigMap', 'charts/in-chart', undefined, {
          labels,
          annotations: { ...annotations, 'helm.sh/resource-policy': 'keep' },
        });
        return add('ConfigMap', 'charts/by-hand', undefined, { labels, annotations });
      });
      await lab.kubectl(['annotate', 'configmap/by-hand', '-n', 'charts', 'helm.sh/resource-policy=keep']);
      expect(refusalsIn(await plan('helmrelease/charts/app'))).toEqual(['keep-marker by-hand']);
      expect(refusalsIn(await plan('ns/hub'))).toEqual(['outside-inventory spoke']);
      expect(refusalsIn(await plan('ns/hub --include-dependants'))).toEqual([]);
    },
  );

  test.concurrent('is guarded, and refuses where its Application only happens to go', async () => {
    const application = (
      add,
      name,
      resources,
      { destination, ...more } = { finalizer: 'resources-finalizer.argocd.argoproj.io' },
    ) =>
      add(
        'Application.argoproj.io',
        `argo/${name}`,
        { destination },
        {
          ...more,
          status: { resources: resources.map((one) => ({ kind: 'ConfigMap', namespace: 'live', name: one })) },
        },
      );
    await stage(({ add, namespaces }) => [
      namespaces('argo', 'live'),
      ...['plain', 'orphaned'].map((name) => add('ConfigMap', `live/${name}`)),
      add('ConfigMap', 'live/precious', undefined, { labels: { 'durable-teardown.dev/protect': 'true' } }),
      application(add, 'plain', ['plain']),
      application(add, 'precious', ['precious']),
      application(add, 'orphaning', ['orphaned', 'precious'], {}),
      application(add, 'remote', ['precious'], {
        destination: { name: 'far' },
        finalizer: 'resources-finalizer.argocd.argoproj.io',
      }),
    ]);
    const [whole, included, named, harmless] = await Promise.all([
      plan('ns/argo'),
      plan('ns/argo --include-dependants'),
      plan('application/precious -n argo'),
      lab.teardown('plan application/orphaning application/remote -n argo'.split(' ')),
    ]);
    expect(refusalsIn(whole).sort()).toEqual([
      'outside-inventory plain',
      'outside-inventory precious',
      'outside-inventory remote',
      'protect-marker precious',
    ]);
    expect([refusalsIn(included), refusalsIn(named)]).toEqual([
      ['protect-marker precious'],
      ['protect-marker precious'],
    ]);
    expect(viasIn(included)).toContain('plain inventory');
    expect(harmless.code).toBe(0);
    expect(harmless.stdout).toContain('orphaned: the 2 objects that Application argo/orphaning applied\n');
    expect(harmless.stdout).toContain('Application argo/remote applied in another cluster');
  });

  test.concurrent('that grows after planning blocks the teardown before its Kustomization goes', async () => {
    let isOpen = false;
    const { ids, stored, areIntact, begun } = await stage(
      ({ add, namespaces }) => ({
        homes: namespaces('grows'),
        gate: add('ConfigMap', 'grows/gate', undefined, { ...HELD, annotations: { 'durable-teardown.dev/wave': '1' } }),
        late: add('ConfigMap', 'grows/late'),
        root: kustomization(add, 'grows/root', []),
      }),
      () => isOpen,
    );
    const id = await startTeardown(lab, ['cm/gate', 'kustomization/root', '-n', 'grows']);
    await until('the first wave', () => begun.has(ids.gate));
    await lab.kube.patch(stored.get(ids.root), {
      status: { inventory: { entries: [{ id: 'grows_late__ConfigMap' }] } },
    });
    isOpen = true;
    expect((await untilBlocked(lab, id, 'protected')).blockers[0].evidence).toEqual(['Guard: outside-inventory']);
    expect(await areIntact(ids.root)).toBe(true);
  });
});

describe('what it breaks', () => {
  test.concurrent(
    'an operator, or its rights, are refused while its resources stay, unless it has a live twin',
    async () => {
      const { ids, stored, broken, untilGone } = await stage(({ add, operator, namespaces }) => ({
        homes: namespaces('ops', 'ops-two', 'tenant'),
        operator: operator('ops/loom-operator', { 'loom.test': ['*'] }),
        bystander: operator('ops/ci', { '': ['configmaps'] }),
        user: add('Weave.loom.test', 'tenant/x', {}, HELD),
        idle: add('Weave.loom.test', 'tenant/idle', {}),
      }));
      const plans = ['ns/ops', 'clusterrolebinding/ops-loom-operator', 'sa/loom-operator -n ops', 'deploy/ci -n ops'];
      const [whole, binding, account, control] = await Promise.all(plans.map(plan));
      expect([whole, binding].map(refusalsIn)).toEqual([['outside-users x'], ['outside-users x']]);
      expect(whole.refusals[0].message).toMatch(
        /^Weave tenant\/x stays, and has its finalizer acme.test\/cleanup removed by Deployment ops\/loom-operator/,
      );
      expect(refusalsIn(account)).toContain('outside-users x');
      expect(control).toMatchObject({ code: 0, warnings: [] });

      const twin = await stage(({ operator }) => ({ id: operator('ops-two/loom-operator', { 'loom.test': ['*'] }) }));
      expect((await plan('ns/ops')).code).toBe(0);
      await lab.kube.patch(twin.stored.get(twin.ids.id), { spec: { replicas: 0 } });
      const { outcome, receipt } = await remove('ns/ops --include-dependants');
      expect([outcome, receipt.leftovers.map(({ object }) => object.name).sort()]).toEqual([
        'clean',
        ['ops-ci', 'ops-loom-operator'],
      ]);
      await untilGone(ids.operator);
      expect(broken([[ids.user, ids.operator]])).toEqual([]);
      expect(await lab.kube.get(stored.get(ids.idle))).toBeDefined();
    },
  );

  test.concurrent('an operator needs the right to its Lease', async () => {
    await stage(({ add, operator, namespaces }) => ({
      homes: namespaces('elected'),
      operator: operator('elected/mill-operator', { 'mill.test': ['*'] }),
      user: add('Stone.mill.test', 'default/stone', {}, HELD),
    }));
    await lab.kube.createAll([
      make.role('elected', 'leader', [{ apiGroups: ['coordination.k8s.io'], resources: ['leases'], verbs: ['*'] }]),
      make.roleBinding('elected', 'leader', { role: 'leader', serviceAccount: 'mill-operator' }),
    ]);
    expect(refusalsIn(await plan('rolebinding/leader -n elected'))).toEqual(['outside-users stone']);
  });

  test.concurrent.each([
    ['delete', ['deploy/app']],
    ['prune', ['-f', '-', '-l', 'app=old', '--kinds', 'deployments', '--field-manager', 'ci']],
  ])('the receipt of a %s names where nobody could look for users', async (verb, args) => {
    const ns = await newNamespace(lab, 'tenant');
    const app = JSON.stringify(make.deployment(ns, 'app', { labels: { app: 'old' } }));
    await paste(lab, `echo '${app}' | kubectl apply --server-side --field-manager ci -f -`);
    const { env } = await asLimitedUser(lab, ns, [{ apiGroups: ['*'], resources: ['*'], verbs: ['*'] }]);
    const flags = ['-n', ns, '--local', '--yes', '-o', 'json', '--cluster-id', lab.clusterId];
    const { stdout } = await lab.teardown([verb, ...args, ...flags], {
      env: { ...env, TEMPORAL_ADDRESS: undefined, TEARDOWN_STATE_DIR: `${lab.dir}/${ns}` },
      input: JSON.stringify(make.configMap(ns, 'desired')),
    });
    const resources = expect.arrayContaining(['clusterrolebindings.rbac.authorization.k8s.io']);
    expect(JSON.parse(stdout)).toMatchObject({
      outcome: 'clean',
      receipt: { unverified: [{ what: expect.stringMatching(/^other users, among /), resources }] },
    });
    expect(await lab.kube.get(make.deployment(ns, 'app'))).toBeUndefined();
  });

  test.concurrent('a controller stays while what it may serve cannot be listed, and an application goes', async () => {
    const ns = await newNamespace(lab, 'blind');
    const volumes = [{ name: 'socket', hostPath: { path: `/var/lib/kubelet/plugins/reels.test` } }];
    const { ids, areIntact } = await stage(({ add, operator, workload }) => ({
      operator: operator(`${ns}/kettle-operator`, { 'kettle.test': ['*'] }),
      local: operator(`${ns}/glaze-operator`, { 'kettle.test': ['*'] }, { local: true }),
      plugin: workload('DaemonSet', `${ns}/reels`, { volumes }),
      app: operator(`${ns}/app`, { '': ['configmaps'] }),
      balancer: operator(`${ns}/lb-controller`, { '': ['services'] }),
      provisioner: operator(`${ns}/csi-reels`, { '': ['persistentvolumes'] }),
      sharing: workload('Deployment', `${ns}/web`, { serviceAccountName: 'kettle-operator' }),
      pot: add('Spout.kettle.test', 'default/pot', {}),
    }));
    const { env } = await asLimitedUser(lab, ns, [{ apiGroups: ['*'], resources: ['*'], verbs: ['*'] }]);
    const refusedOf = async (names, ...flags) =>
      refusalsIn(await planOf(lab, [...names, '-n', ns, ...flags], { env })).sort();
    const deployments = ['kettle-operator', 'glaze-operator', 'app', 'lb-controller', 'csi-reels'];
    const targets = [...deployments.map((name) => `deploy/${name}`), 'ds/reels'];
    const byName = ['csi-reels', 'kettle-operator', 'lb-controller', 'reels'].map((name) => `unreadable ${name}`);
    expect(await refusedOf(targets)).toEqual([...byName, 'unreadable glaze-operator'].sort());

    const rules = [{ apiGroups: ['rbac.authorization.k8s.io'], resources: ['*'], verbs: ['list'] }];
    const subjects = [{ kind: 'Group', name: `system:serviceaccounts:${ns}` }];
    await lab.kube.createAll([
      make.clusterRole(ns, rules),
      { ...make.clusterRoleBinding(ns, { clusterRole: ns }), subjects },
    ]);
    const mayList = ['auth', 'can-i', 'list', 'clusterroles', '--kubeconfig', env.KUBECONFIG];
    await until('the binding to take effect', async () => (await lab.kubectl(mayList)).code === 0);

    expect(
      await Promise.all([refusedOf(targets), refusedOf(targets, '--allow-unverified'), refusedOf(['deploy/web'])]),
    ).toEqual([byName, [], []]);

    const undesired = ['kettle-operator', 'app'].map((name) => make.deployment(ns, name));
    expect(await pruneAs({ env }, ns, undesired)).toMatchObject({ outcome: 'clean', receipt: { counts: { kept: 1 } } });
    expect([await areIntact(ids.operator), await lab.kube.get(make.deployment(ns, 'app'))]).toEqual([true, undefined]);
  });

  test.concurrent('the worker looks through all kinds of a large project where the caller could not', async () => {
    const ns = await newNamespace(lab, 'provider');
    const kinds = Array.from({ length: 21 }, (_, index) => make.crd({ group: 'forge.test', kind: `Part${index}x` }));
    await Promise.all(kinds.map((crd) => lab.kube.installCrd(crd)));
    const { ids, areIntact } = await stage(({ add, operator }) => ({
      operator: operator(`${ns}/smithy`, { 'forge.test': ['*'] }),
      first: add('ConfigMap', `${ns}/first`, undefined, { annotations: { 'durable-teardown.dev/wave': '1' } }),
      old: add('ConfigMap', `${ns}/old`, undefined, { annotations: { 'durable-teardown.dev/wave': '1' } }),
      user: add('Anvil.forge.test', 'default/anvil', {}, HELD),
    }));
    const caller = await asLimitedUser(lab, ns, [{ apiGroups: ['*'], resources: ['*'], verbs: ['*'] }]);
    const { receipt } = await pruneAs(caller, ns, [make.configMap(ns, 'old'), make.deployment(ns, 'smithy')]);
    expect([receipt.counts.deleted, await areIntact(ids.operator)]).toEqual([1, true]);

    const targets = ['cm/first', 'deploy/smithy', '-n', ns, '--cluster-id', lab.clusterId];
    const { blockers } = await untilBlocked(lab, await startTeardown(lab, targets, caller), 'protected');
    expect([blockers, await areIntact(ids.operator)]).toMatchObject([[{ object: { name: 'anvil' } }], true]);
  });

  test.concurrent('a pod that cannot be read for a moment is not taken to use nothing', async () => {
    const ns = await newNamespace(lab, 'lapse');
    const volumes = [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }];
    await lab.kube.createAll([make.claim(ns, 'data'), make.serviceAccount(ns, 'app')]);
    const spec = { containers, volumes, serviceAccountName: 'app' };
    await lab.kube.create({ apiVersion: 'v1', kind: 'Pod', metadata: { namespace: ns, name: 'app' }, spec });
    const proxy = await lab.startProxy();
    const forbid = (ending) =>
      proxy.intercept(
        ({ path, headers }) => path.endsWith(`/${ns}/${ending}`) && !headers.accept.includes('PartialObjectMetadata'),
        (_, { reply }) => reply(403, { kind: 'Status', code: 403, message: 'pods is forbidden' }),
      );
    const [args, env] = [['pvc/data', '-n', ns], { KUBECONFIG: proxy.kubeconfig }];
    const byName = forbid('pods/app');
    expect([refusalsIn(await planOf(lab, args, { env })), byName.hits]).toEqual([['outside-users app'], 1]);
    forbid('pods');
    const stderr = expect.stringContaining(`Pod ${ns}/app was read a moment ago`);
    expect(await lab.teardown(['plan', ...args], { env })).toMatchObject({ code: 1, stderr });
  });

  test.concurrent('a user that appears after planning blocks, and the flag accepts and records it', async () => {
    let isOpen = false;
    const { ids, begun, areIntact } = await stage(
      ({ add, namespaces }) => ({
        homes: namespaces('shared'),
        gate: add('ConfigMap', 'shared/gate', undefined, HELD),
        config: add('ProviderConfig.cloud.test', 'cloud', {}),
      }),
      () => isOpen,
    );
    const targets = 'cm/gate providerconfig/cloud -n shared';
    const id = await startTeardown(lab, targets.split(' '));
    await until('the first wave', () => begun.has(ids.gate));
    const late = await stage(({ add }) => ({
      id: add('Queue.cloud.test', 'default/mail', { providerConfigRef: { name: 'cloud' } }, HELD),
    }));
    isOpen = true;
    expect((await untilBlocked(lab, id, 'protected')).blockers).toMatchObject([{ object: { name: 'mail' } }]);
    expect(await areIntact(ids.config)).toBe(true);
    const { outcome, receipt } = await remove(`${targets} --allow-outside-users`);
    const uids = [late.stored.get(late.ids.id).metadata.uid];
    expect([outcome, receipt.decisions]).toMatchObject(['clean', [{ action: 'allow-outside-users', uids }]]);
  });

  test.concurrent('a mounted claim and a driver in use refuse, and a ConfigMap that is named only warns', async () => {
    const driver = 'tapes.acme.test';
    await stage(({ add, workload, operator, storage, namespaces }) => [
      namespaces('tapes', 'idle-driver', 'mounts'),
      operator('tapes/maker', { '': ['persistentvolumes'] }),
      workload('DaemonSet', 'tapes/plugin', {
        volumes: [{ name: 'socket', hostPath: { path: `/var/lib/kubelet/plugins/${driver}` } }],
      }),
      workload('DaemonSet', 'idle-driver/plugin', {
        volumes: [{ name: 'socket', hostPath: { path: '/var/lib/kubelet/plugins/idle' } }],
      }),
      storage('mounts', driver),
      add('ConfigMap', 'mounts/flags'),
      add('Pod', 'mounts/reader', { containers, volumes: [{ name: 'flags', configMap: { name: 'flags' } }] }),
    ]);
    await until('the pods', async () => (await lab.kube.list('v1', 'Pod', { namespace: 'mounts' })).length === 2);
    const plans = ['pvc/data -n mounts', 'pvc/data -n mounts --include-dependants', 'ns/tapes', 'ns/idle-driver'];
    const [claim, included, used, idle] = await Promise.all(plans.map(plan));
    expect(refusalsIn(claim)).toEqual([expect.stringMatching(/^outside-users db-/)]);
    expect([included.code, viasIn(included)[0]]).toEqual([0, 'db dependant']);
    expect(refusalsIn(used)).toEqual(['outside-users pv-mounts', 'outside-users pv-mounts']);
    expect(idle.code).toBe(0);
    expect(await plan('cm/flags -n mounts')).toMatchObject({
      code: 0,
      warnings: ['Pod mounts/reader stays, and uses ConfigMap mounts/flags.'],
    });

    const { outcome, receipt } = await remove('ds/plugin -n tapes --allow-outside-users');
    expect([outcome, receipt.decisions]).toMatchObject([
      'clean',
      [{ action: 'allow-outside-users', mayLeak: expect.stringContaining('pv-mounts') }],
    ]);
  });

  test.concurrent.each([
    ['ebs.csi.nimbus.test', 'nimbus-ebs-csi', 'nimbus-efs-csi'],
    ['block.csi.azul.test', 'csi-azulblock', 'csi-azulfile'],
  ])("the provisioner of %s has no twin in its vendor's other driver", async (driver, used, idle) => {
    const ns = await newNamespace(lab, 'vendor');
    await stage(({ operator, storage }) => [
      ...[used, idle].map((name) => operator(`${ns}/${name}`, { '': ['persistentvolumes'] })),
      storage(ns, driver),
    ]);
    const plans = await Promise.all([used, idle].map((name) => plan(`deploy/${name} -n ${ns}`)));
    expect(plans.map(refusalsIn)).toEqual([[`outside-users pv-${ns}`], []]);
  });

  test.concurrent('a provisioner with the same name and image may serve another driver', async () => {
    await stage(({ operator, storage, namespaces }) => [
      namespaces('pool-a', 'pool-b'),
      ...['pool-a', 'pool-b'].map((ns) => operator(`${ns}/csi-granite`, { '': ['persistentvolumes'] })),
      storage('pool-a', 'a.granite.test'),
    ]);
    expect(refusalsIn(await plan('deploy/csi-granite -n pool-a'))).toEqual(['outside-users pv-pool-a']);
  });

  test.concurrent("a driver's attacher is no twin of its provisioner", async () => {
    await stage(({ operator, storage, namespaces }) => [
      namespaces('bighorn'),
      ...['provisioner', 'attacher'].map((name) => operator(`bighorn/${name}`, { '': ['persistentvolumes'] })),
      storage('bighorn', 'driver.bighorn.test'),
    ]);
    expect(refusalsIn(await plan('deploy/provisioner -n bighorn'))).toEqual(['outside-users pv-bighorn']);
  });

  test.concurrent('a prune keeps what a survivor uses, and what that uses in turn', async () => {
    const labels = { app: 'pruned' };
    const objects = [
      ...['desired', 'mounted', 'idle'].map((name) => make.configMap('pruned', name, { labels })),
      make.secret('pruned', 'key', {}, { labels }),
      {
        apiVersion: 'acme.test/v1',
        kind: 'Issuer',
        metadata: { namespace: 'pruned', name: 'main', labels },
        spec: { secretName: 'key' },
      },
    ];
    await stage(({ add, namespaces }) => [
      namespaces('pruned'),
      add('Issuer.acme.test', 'pruned/other', {}),
      add('Rental.acme.test', 'pruned/x', { issuerRef: { name: 'main' } }),
      add('Pod', 'pruned/reader', { containers, volumes: [{ name: 'flags', configMap: { name: 'mounted' } }] }),
    ]);
    expect(
      await lab.kubectl(['apply', '-f', '-'], { input: objects.map((one) => JSON.stringify(one)).join('\n') }),
    ).toMatchObject({ code: 0 });
    const words = 'prune -f - -l app=pruned --kinds cm,secrets,issuers -n pruned --yes -o json'.split(' ');
    const { outcome, receipt } = (await lab.teardown(words, { input: JSON.stringify(objects[0]) })).json;
    expect(outcome).toBe('clean');
    expect(receipt.leftovers.map(({ object }) => object.name).sort()).toEqual(['key', 'main', 'mounted']);
    expect(receipt.leftovers.find(({ object }) => object.name === 'mounted').why).toMatch(/in use.*Pod pruned\/reader/);
    expect((await Promise.all(objects.map(lab.kube.get))).map(Boolean)).toEqual([true, true, false, true, true]);
  });
});

test.concurrent("a StatefulSet's claims and a Helm release's cluster-scoped objects are listed as left", async () => {
  const annotations = { 'meta.helm.sh/release-name': 'shelf', 'meta.helm.sh/release-namespace': 'shelf' };
  const template = { metadata: { labels: { a: 'b' } }, spec: { containers } };
  const volumeClaimTemplates = [{ metadata: { name: 'pages' }, spec: make.claim().spec }];
  await stage(({ add, namespaces }) => [
    namespaces('shelf'),
    add('StatefulSet.apps', 'shelf/index', { selector: { matchLabels: { a: 'b' } }, template, volumeClaimTemplates }),
    add('ClusterRole.rbac.authorization.k8s.io', 'shelf', undefined, { annotations }),
  ]);
  await until('the claim', () => lab.kube.get(make.claim('shelf', 'pages-index-0')));
  const { outcome, receipt } = await remove('sts/index -n shelf');
  expect([outcome, receipt.leftovers]).toMatchObject([
    'clean',
    [{ remove: 'teardown delete persistentvolumeclaims/pages-index-0 -n shelf' }],
  ]);
  expect((await plan('ns/shelf')).leftovers).toMatchObject([{ object: { kind: 'ClusterRole', name: 'shelf' } }]);
});

// Alone, since the 403 would hit any teardown that lists the whole cluster.
describe('a stray 403', () => {
  test('does not hide a user that only the worker may see', async () => {
    const { ids, areIntact } = await stage(({ add, operator, namespaces }) => ({
      homes: namespaces('team', 'other-team'),
      operator: operator('team/kiln-operator', { 'kiln.test': ['*'] }),
      user: add('Pot.kiln.test', 'other-team/x', {}, HELD),
    }));
    const caller = await asLimitedUser(lab, 'team', [{ apiGroups: ['*'], resources: ['*'], verbs: ['*'] }]);
    const stray = workerProxy.intercept(
      ({ path }) => path === '/apis/kiln.test/v1/pots',
      (_, { reply }) => reply(403, { kind: 'Status', code: 403, message: 'pots is forbidden' }),
      { times: 2 },
    );
    const id = await startTeardown(lab, ['deploy/kiln-operator', '-n', 'team', '--cluster-id', lab.clusterId], caller);
    expect((await untilBlocked(lab, id, 'protected')).blockers).toMatchObject([{ object: { name: 'x' } }]);
    expect([await areIntact(ids.operator), stray.hits]).toEqual([true, 2]);
  });
});
