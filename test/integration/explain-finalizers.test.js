import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as make from '../lab/fixtures.js';
import { startLab, until } from '../lab/index.js';
import { newNamespace } from '../lab/namespaces.js';
import { installWidgetOperator, WIDGET_FINALIZER } from '../lab/operator.js';
import { paste } from '../lab/pasting.js';
import * as stuck from '../lab/stuck.js';
import { productWrites, startTeardown, untilBlocked, untilEnded } from '../lab/teardowns.js';

const { explain, named, suggestion } = stuck;
let lab;
let worker;

beforeAll(async () => {
  lab = await startLab();
  worker = await lab.startWorker();
});
afterAll(() => lab?.stop());

const held = (namespace, name, finalizer) => make.configMap(namespace, name, { finalizers: [finalizer] });

describe('a pending finalizer', () => {
  test.concurrent(
    'whose operator is gone is named with its object and controller, and nothing is written',
    async () => {
      const namespace = make.uniqueName('gone');
      const { widgets, deployment } = await installWidgetOperator(lab, { namespace, widgets: 1 });
      await lab.kube.delete(deployment);
      await lab.kube.delete(make.namespace(namespace));
      await stuck.untilNamespaceReports(lab, namespace, 'NamespaceFinalizersRemaining');

      const report = await explain(lab, [`namespace/${namespace}`]);
      expect(report).toMatchObject({ code: 2, outcome: 'blocked' });
      expect(report.blockers).toMatchObject([
        {
          cause: 'finalizer-pending',
          object: { kind: 'Widget', namespace, name: 'widget-1', uid: widgets[0].metadata.uid },
          finalizer: WIDGET_FINALIZER,
          controller: { state: 'gone', name: 'widget-operator' },
        },
      ]);
      expect(report.blockers[0].evidence.join('\n')).toMatch(/CRD is still installed/);
      expect(productWrites(lab, namespace)).toEqual([]);
    },
  );

  test.concurrent('whose operator is slow is reported as running, and a teardown leaves it to finish', async () => {
    const namespace = make.uniqueName('slow');
    const operator = await installWidgetOperator(lab, { namespace, widgets: 1 });
    operator.pause();
    const id = await startTeardown(lab, ['widget/widget-1', '-n', namespace, '--stuck-after', '1s']);
    const { blockers } = await untilBlocked(lab, id, 'finalizer-pending');
    const controller = { state: 'running', confidence: 'likely', name: `Deployment ${namespace}/widget-operator` };
    expect(blockers).toMatchObject([{ finalizer: WIDGET_FINALIZER, controller }]);

    operator.resume();
    expect((await untilEnded(lab, id)).outcome).toBe('clean');
    expect(operator.external.size).toBe(0);
  });

  test.concurrent('whose operator is scaled to zero is cleaned up by the suggested command', async () => {
    const namespace = make.uniqueName('scaled');
    const { widgets, deployment, external } = await installWidgetOperator(lab, { namespace, widgets: 1 });
    await lab.kube.patch(deployment, { spec: { replicas: 0 } });
    await until('its pod to go', async () => (await lab.kube.list('v1', 'Pod', { namespace })).length === 0);
    await lab.kube.delete(widgets[0]);

    const [blocker] = (await explain(lab, ['wg/widget-1', '-n', namespace])).blockers;
    expect(blocker.controller.state).toBe('failing');
    expect(await paste(lab, suggestion(blocker, /^kubectl scale/))).toMatchObject({ code: 0 });
    await lab.kube.gone(widgets[0]);
    expect(external.size).toBe(0);
  });

  // Alone, since the other tests could take this operator for theirs.
  test('whose operator has lost its rights names the verb, and the suggested grant repairs it', async () => {
    const namespace = make.uniqueName('rights');
    const operator = await installWidgetOperator(lab, { namespace, widgets: 1 });
    const role = await lab.kube.get(make.role(namespace, 'widget-operator'));
    operator.pause();
    await lab.kube.patch(role, { rules: role.rules.map((rule) => ({ ...rule, verbs: ['get', 'list'] })) });
    await lab.kube.delete(operator.widgets[0]);

    const { blockers } = await explain(lab, ['widget/widget-1', '-n', namespace]);
    const forbidden = blockers.find(({ cause }) => cause === 'forbidden');
    expect(forbidden.message).toContain(
      `ServiceAccount ${namespace}/widget-operator may not update widgets.example.com`,
    );
    expect((await paste(lab, suggestion(forbidden, /can-i/))).stdout).toMatch(/^no/);
    operator.resume();
    expect(await paste(lab, forbidden.next.slice(1).join(' && '))).toMatchObject({ code: 0 });
    await lab.kube.gone(operator.widgets[0]);
  });

  test.concurrent('has an unknown controller until the config names one', async () => {
    const namespace = await newNamespace(lab, 'mapped');
    await lab.kube.create(make.deployment(namespace, 'janitor'));
    const input = JSON.stringify(held(namespace, 'a', 'acme.test/hold'));
    await lab.kubectl(['create', '--validate=false', '-f', '-'], { input });
    await lab.kube.delete(make.configMap(namespace, 'a'));
    const config = join(lab.dir, 'mapping.json');
    const controllers = [{ finalizer: 'acme.test/hold', namespace, name: 'janitor' }];
    writeFileSync(config, JSON.stringify({ apiVersion: 'durable-teardown.dev/v1', kind: 'Config', controllers }));

    const [unmapped] = (await explain(lab, ['-n', namespace])).blockers;
    expect(unmapped.controller).toEqual({ state: 'unknown', confidence: 'unknown' });
    const [mapped] = (await explain(lab, ['-n', namespace, '--config', config])).blockers;
    expect(mapped.controller).toMatchObject({ state: 'failing', confidence: 'certain' });
    expect(mapped.evidence.join('\n')).toMatch(/0 of 1 replicas ready/);
    expect(suggestion(mapped, /^teardown delete/)).toContain(`--config ${config}`);
  });

  test.concurrent('on instances in other namespaces is what holds a CRD', async () => {
    const crd = await lab.kube.installCrd(make.crd({ group: 'parts.test', kind: 'Gear' }));
    const namespaces = await Promise.all([newNamespace(lab, 'crd'), newNamespace(lab, 'crd')]);
    const gears = await lab.kube.createAll(
      namespaces.map((namespace) => make.custom(crd, namespace, 'g', { finalizers: ['parts.test/oil'] })),
    );
    await lab.kube.delete(crd);
    await Promise.all(gears.map((gear) => stuck.untilTerminating(lab, gear)));

    const { blockers, causes } = await explain(lab, ['crd/gears.parts.test']);
    expect(blockers.map(({ object }) => object.uid).sort()).toEqual(gears.map(({ metadata }) => metadata.uid).sort());
    expect(causes).toMatchObject([{ finalizer: 'parts.test/oil', holdsUp: [{ name: 'gears.parts.test' }] }]);
    expect(JSON.stringify(causes)).not.toContain('customresourcecleanup');
  });

  test.concurrent('in many namespaces is one cause under -A, with one command that releases it in all', async () => {
    const finalizer = 'shared.test/hold';
    const namespaces = await Promise.all([1, 2, 3].map(() => newNamespace(lab, 'many')));
    const bystander = await lab.kube.create(held(await newNamespace(lab, 'healthy'), 'a', finalizer));
    await lab.kube.createAll(namespaces.map((namespace) => held(namespace, 'a', finalizer)));
    await Promise.all(namespaces.map((name) => lab.kube.delete(make.namespace(name))));
    await Promise.all(namespaces.map((name) => stuck.untilNamespaceReports(lab, name, 'NamespaceFinalizersRemaining')));

    const young = await explain(lab, ['-A', '--min-age', '1h']);
    expect(young).toMatchObject({ code: 0, blockers: [], notes: [expect.stringContaining('younger than --min-age')] });
    const { causes } = await explain(lab, ['-A', '--min-age', '0s']);
    const shared = causes.filter((cause) => cause.finalizer === finalizer);
    expect(shared).toMatchObject([{ namespaces: [...namespaces].sort() }]);

    const { stdout } = await paste(lab, `${suggestion(shared[0], /--release-finalizer/)} --yes -o json`);
    expect(JSON.parse(stdout)).toMatchObject({ outcome: 'forced', receipt: { counts: { released: 3 } } });
    await Promise.all(namespaces.map((name) => lab.kube.gone(make.namespace(name))));
    expect((await lab.kube.get(bystander)).metadata).toEqual(bystander.metadata);
  });

  test.concurrent('shows hostile names and Events as text, and quotes them in commands', async () => {
    const namespace = await newNamespace(lab, 'hostile');
    const name = `a'b"c $(touch ran) \`touch ran\`; \u001b[2J\\ !x`;
    const role = await stuck.createAndDelete(lab, make.role(namespace, name, [], { finalizers: ['odd.test/hold'] }));
    await lab.kube.create({
      apiVersion: 'v1',
      kind: 'Event',
      metadata: { namespace, name: 'complaint' },
      involvedObject: { ...make.ownedBy(role), namespace },
      type: 'Warning',
      reason: 'Failed',
      message: '\u001b]0;title\u0007\u009b2J\u202e\ntouch ran',
    });

    const { stdout } = await lab.teardown(['explain', '-n', namespace, '-v']);
    expect(stdout).toContain('Event Failed from an unnamed source: \\u001b]0;title');
    expect(stdout.replaceAll('\n', '')).not.toMatch(/[\p{Cc}\u202e]/u);
    const commands = stdout.slice(stdout.indexOf('Next, safest first:')).split('\n').slice(1).join('\n');
    const pasted = await paste(lab, commands.replace('--stuck-after 10s', '--stuck-after 1s --yes'));
    expect(pasted).toMatchObject({ code: 0, stdout: expect.stringContaining('PolicyRule') });
    expect(await lab.kube.get(role)).toBeUndefined();
    expect(existsSync(join(lab.dir, 'ran'))).toBe(false);
  });
});

describe('missing permissions', () => {
  test('of the reader are reported, and never as nothing being stuck', async () => {
    const namespace = await newNamespace(lab, 'limited');
    await stuck.createAndDelete(lab, held(namespace, 'a', 'acme.test/hold'));
    const only = (resources) =>
      stuck.asLimitedUser(lab, namespace, [{ apiGroups: [''], resources, verbs: ['get', 'list'] }]);
    const [blind, sighted] = await Promise.all([only(['pods']), only(['configmaps'])]);

    const [target, everything, partial] = await Promise.all([
      explain(lab, ['configmap/a'], blind),
      explain(lab, ['-A'], blind),
      explain(lab, ['configmap/a'], sighted),
    ]);
    expect(target).toMatchObject({ code: 2, blockers: [{ cause: 'forbidden' }] });
    expect(target.blockers[0].message).toContain(`may not get configmaps in namespace ${namespace}`);
    expect(everything).toMatchObject({ code: 2, blockers: [{ cause: 'forbidden' }] });
    expect(partial.blockers).toMatchObject([{ cause: 'finalizer-pending', controller: { state: 'unknown' } }]);
    expect(partial.receipt.unverified.flatMap(({ resources = [] }) => resources)).toContain('deployments.apps');
  });

  test('of the worker name it with the verb and resource, and the teardown resumes once they are granted', async () => {
    const namespace = await newNamespace(lab, 'worker');
    const reading = { apiGroups: ['*'], resources: ['*'], verbs: ['get', 'list', 'watch'] };
    const deleting = (resource) => ({ apiGroups: [''], resources: [resource], verbs: ['delete'] });
    const [, role, , map, secret] = await lab.kube.createAll([
      make.serviceAccount('default', 'worker'),
      make.clusterRole('worker', [reading, deleting('secrets')]),
      make.clusterRoleBinding('worker', {
        clusterRole: 'worker',
        serviceAccount: 'worker',
        serviceAccountNamespace: 'default',
      }),
      make.configMap(namespace, 'a'),
      make.secret(namespace, 'a', {}),
    ]);
    await worker.kill('SIGKILL');
    await lab.startWorker([
      '--kubeconfig',
      await lab.kubeconfigFor({ namespace: 'default', serviceAccount: 'worker' }),
    ]);

    const id = await startTeardown(lab, ['configmap/a', 'secret/a', '-n', namespace]);
    const report = await untilBlocked(lab, id, 'forbidden');
    expect(named(report)).toEqual(['forbidden ConfigMap/a']);
    expect(report.blockers[0].message).toContain('(system:serviceaccount:default:worker) may not delete configmaps');
    expect((await paste(lab, suggestion(report.blockers[0], /can-i/))).stdout).toMatch(/^no/);
    expect(await lab.kube.get(secret)).toBeUndefined();

    await lab.kube.patch(role, { rules: [reading, deleting('configmaps')] });
    expect(await untilEnded(lab, id)).toMatchObject({ outcome: 'clean', receipt: { decisions: [] } });
    expect(await lab.kube.get(map)).toBeUndefined();
  });
});
