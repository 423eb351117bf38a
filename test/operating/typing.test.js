import { existsSync, mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { handleOf } from '../../dist/model/execution/handles.js';
import * as make from '../lab/fixtures.js';
import { CLI, startLab, until } from '../lab/index.js';
import { paste } from '../lab/pasting.js';
import { areUntouched, refusalsIn } from '../lab/plans.js';
import { createHeld, finalizersOf, HOLD, replayAll, signal } from '../lab/signalling.js';
import { untilDeleteIsRefused, webhookFor } from '../lab/stuck.js';
import { productWrites, startTeardown, untilBlocked, untilReport } from '../lab/teardowns.js';

let lab;
beforeAll(async () => {
  lab = await startLab();
  await lab.startWorker();
});
afterAll(() => lab?.stop());

async function createMaps(...names) {
  const ns = make.uniqueName('typed');
  const maps = names.map((name) => make.configMap(ns, name, { labels: { app: 'shop' } }));
  return [ns, ...(await lab.kube.createAll([make.namespace(ns), ...maps])).slice(1)];
}

function write(folder, files) {
  mkdirSync(join(lab.dir, folder));
  for (const [name, body] of Object.entries(files)) writeFileSync(join(lab.dir, folder, name), JSON.stringify(body));
}

const linesOf = ({ stdout }) => stdout.split('\n').filter(Boolean).sort();
const run = (line, options) => lab.teardown(line.split(' '), options);

test.concurrent(
  '-k, -f and a name go in one teardown, with flags before the verb, and -o name lists them',
  async () => {
    const [ns, stays] = await createMaps('a', 'preview-a', 'b', 'c');
    write(ns, {
      'kustomization.yaml': { namePrefix: 'preview-', resources: ['a.json'] },
      'a.json': make.configMap(undefined, 'a'),
      'b.json': make.configMap(undefined, 'b'),
    });
    const result = await run(
      `-n ${ns} --context lab delete -k ${ns} -f ${ns}/b.json --wait cm/c -y -o name --timeout=0`,
    );
    expect([result.code, linesOf(result)]).toEqual([0, ['configmap/b', 'configmap/c', 'configmap/preview-a']]);
    expect(productWrites(lab, ns).filter(({ verb }) => verb === 'delete')).toHaveLength(3);
    expect(await areUntouched(lab, [stays])).toBe(true);
  },
);

test.concurrent('-k also says what a replacement writes and what a prune keeps', async () => {
  const [ns] = await createMaps();
  const kustomization = (...resources) => ({ namePrefix: 'preview-', namespace: ns, resources });
  const labels = { app: 'shop' };
  const files = Object.fromEntries(['a', 'b', 'c'].map((name) => [name, make.configMap(undefined, name, { labels })]));
  write(ns, { ...files, 'kustomization.yaml': kustomization('a', 'b', 'c') });
  const setResources = (...names) =>
    writeFileSync(join(lab.dir, ns, 'kustomization.yaml'), JSON.stringify(kustomization(...names)));
  const kubectl = async (line) => (await paste(lab, `kubectl ${line}`)).stdout;
  await kubectl(`apply -k ${join(lab.dir, ns)}`);

  setResources('a', 'b');
  writeFileSync(join(lab.dir, `${ns}.json`), JSON.stringify(make.configMap(ns, 'preview-c')));
  const prune = `prune -n ${ns} -l app=shop --kinds cm -y -o json -k ${ns}`;
  expect(JSON.parse((await run(`${prune} -f ${ns}.json`)).stdout).receipt.counts.planned).toBe(0);
  expect(JSON.parse((await run(prune)).stdout)).toMatchObject({
    outcome: 'clean',
    receipt: { counts: { deleted: 1 } },
  });
  expect(await kubectl(`get cm -n ${ns} -l app=shop -o name`)).toBe('configmap/preview-a\nconfigmap/preview-b\n');

  writeFileSync(join(lab.dir, ns, 'a'), JSON.stringify({ ...files.a, data: { colour: 'blue' } }));
  expect(await run(`replace -k ${ns} --dry-run -o json`, { env: { TEMPORAL_ADDRESS: undefined } })).toMatchObject({
    code: 0,
    json: { outcome: 'planned', replacements: [{ action: 'update' }, { action: 'keep' }] },
  });
  expect((await lab.kube.get(make.configMap(ns, 'preview-a'))).data).not.toEqual({ colour: 'blue' });
  expect((await run(`replace -k ${ns} -y`)).code).toBe(0);
  expect((await lab.kube.get(make.configMap(ns, 'preview-a'))).data).toEqual({ colour: 'blue' });

  const elsewhere = { ...kustomization('a', 'b'), namespace: 'staging' };
  writeFileSync(join(lab.dir, ns, 'kustomization.yaml'), JSON.stringify(elsewhere));
  expect(await run(prune)).toMatchObject({ code: 3, json: { refusals: [{ guard: 'empty-source' }] } });
  expect(await run(`${prune} --allow-empty --dry-run`)).toMatchObject({ code: 0, json: { undesired: 2 } });

  const secretGenerator = [{ name: 's', literals: ['hunter2', 'password=hunter2'] }];
  writeFileSync(join(lab.dir, ns, 'kustomization.yaml'), JSON.stringify({ secretGenerator }));
  expect(await run(prune)).toMatchObject({ code: 1, stderr: expect.not.stringContaining('hunter2') });

  setResources('a', 'missing');
  expect(await run(prune)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('rendered: accumulating resources'),
  });
  expect(await kubectl(`get cm -n ${ns} -l app=shop -o name`)).toBe('configmap/preview-a\nconfigmap/preview-b\n');
});

test.concurrent('a dry run needs no Temporal, and only the server kind shows what admission refuses', async () => {
  const [ns, ...maps] = await createMaps('free', 'kept');
  const dryRuns = [];
  const { clientConfig } = await lab.startWebhook(({ name, dryRun }) => {
    dryRuns.push(dryRun);
    return { allowed: name !== 'kept', message: 'still in use' };
  });
  await lab.kube.create(webhookFor(ns, clientConfig));
  await untilDeleteIsRefused(lab, maps[1]);
  const env = { TEMPORAL_ADDRESS: undefined };

  const client = await run(`delete --dry-run ns/${ns} -y --wait=false -o name`, { env });
  expect([client.code, productWrites(lab, ns)]).toEqual([0, []]);
  expect(linesOf(client)).toEqual(expect.arrayContaining(['configmap/free', `namespace/${ns}`]));
  const server = await run(`delete --dry-run=server ns/${ns} -y -o json`, { env });
  expect([server.code, refusalsIn(server.json)]).toEqual([3, ['server-dry-run kept']]);
  expect(server.json.refusals[0].message).toContain('still in use');
  write(ns, { 'free.json': make.configMap(ns, 'free') });
  const applied = make.configMap(ns, 'kept', { labels: { app: 'shop' } });
  await lab.kubectl(['apply', '-f', '-'], { input: JSON.stringify(applied) });
  const prune = await run(`prune -f ${ns} -n ${ns} -l app=shop --kinds cm --dry-run=server -o json`, { env });
  expect([prune.code, refusalsIn(prune.json)]).toEqual([3, ['server-dry-run kept']]);
  await lab.kubectl(['patch', 'cm', 'kept', '-n', ns, '-p', '{"immutable":true}']);
  const input = JSON.stringify({ ...applied, data: { colour: 'blue' } });
  const recreation = await run('replace -f - --dry-run -o json', { env, input });
  expect(recreation).toMatchObject({ code: 0, json: { replacements: [{ action: 'recreate' }] } });
  const replace = await run('replace -f - --dry-run=server -o json', { env, input });
  expect([replace.code, refusalsIn(replace.json)]).toEqual([3, ['server-dry-run kept']]);

  expect(dryRuns).not.toContain(false);
  expect(await areUntouched(lab, [make.namespace(ns), ...maps])).toBe(true);
});

test.concurrent('requests that differ only in their field selector are different teardowns', async () => {
  const { ns, objects } = await createHeld(lab, { count: 3 });
  const start = (name) => run(`delete cm -n ${ns} --field-selector metadata.name=${name} -y --wait=false -o json`);
  const [first, second] = [await start('held-0'), await start('held-1')];
  expect(second.json.id).not.toBe(first.json.id);
  await until('both deletions to begin', async () =>
    (await Promise.all(objects.slice(0, 2).map(lab.kube.get))).every(({ metadata }) => metadata.deletionTimestamp),
  );
  expect(await areUntouched(lab, [objects[2]])).toBe(true);
});

test.concurrent('with --ignore-not-found=false, a mistyped target fails before anything is deleted', async () => {
  const [ns, map] = await createMaps('a');
  const result = await run(`delete cm/a cm/tpyo --helm-release absent -n ${ns} -y --ignore-not-found=false`);
  expect(result).toMatchObject({ code: 1, stderr: expect.stringMatching(/Not found: .*tpyo, the Helm release/) });
  expect(await run(`delete cm -l app=shpo -n ${ns} -y --ignore-not-found=false`)).toMatchObject({ code: 1 });
  expect(await areUntouched(lab, [map])).toBe(true);
});

test.concurrent('--as decides the rights check, and whom the local worker deletes as', async () => {
  const [ns, map] = await createMaps('a');
  const binding = (role, subject) => ({ ...make.roleBinding(ns, role, { role }), subjects: [subject] });
  await lab.kube.createAll([
    make.role(ns, 'read', [{ apiGroups: ['*'], resources: ['*'], verbs: ['get', 'list', 'watch'] }]),
    make.role(ns, 'remove', [{ apiGroups: [''], resources: ['configmaps'], verbs: ['delete'] }]),
    binding('read', { kind: 'User', name: 'ada' }),
    binding('remove', { kind: 'Group', name: 'cleaners' }),
  ]);
  const line = `delete cm/a -n ${ns} -y -o json --local --allow-unverified --as ada`;
  expect(refusalsIn((await run(`${line} --dry-run`)).json)).toEqual(['caller-forbidden a']);
  await run(`${line} --as-group cleaners`);
  expect(await lab.kube.get(map)).toBeUndefined();
  const deletes = lab.audit().filter(({ verb, objectRef }) => verb === 'delete' && objectRef?.namespace === ns);
  expect(deletes.map(({ impersonatedUser }) => impersonatedUser?.username)).toEqual(['ada']);
});

test.concurrent('--request-timeout gives up on a server that does not answer', async () => {
  const proxy = await lab.startProxy();
  proxy.intercept(
    () => true,
    () => new Promise(() => {}),
  );
  const { code, stderr } = await run(`plan cm/a --kubeconfig ${proxy.kubeconfig} --request-timeout 200ms`);
  expect([code, stderr]).toEqual([1, expect.stringContaining('--request-timeout of 200ms has passed')]);
});

test.concurrent('--timeout=0 follows a blocked teardown to its end, and a signal needs a real reason', async () => {
  const { ns, objects } = await createHeld(lab);
  const command = lab.spawnTeardown(`delete cm/held-0 -n ${ns} -y --timeout 0s --stuck-after 1s -o json`.split(' '));
  await command.waitForOutput(/Started /);
  const { id } = (await run(`list -n ${ns} -o json`)).json.items[0];
  await untilBlocked(lab, id);
  await signal(lab, id, 'release', { finalizer: HOLD, reason: 'say why' });
  await untilReport(lab, id, 'the rejection', ({ rejections }) => /is a placeholder/.test(rejections[0]?.why));
  expect(await finalizersOf(lab, objects[0])).toEqual([HOLD]);
  const released = await lab.teardown([
    'release',
    id,
    '--finalizer',
    HOLD,
    '--reason',
    'none left',
    '--wait',
    '-ojson',
  ]);
  expect([released.json.outcome, (await command.exited).json.outcome]).toEqual(['forced', 'forced']);
  expect((await replayAll(lab)).failures).toEqual([]);
});

test.concurrent('plan prints a comment and a graph, and keeps its exit code', async () => {
  const [ns] = await createMaps('a');
  const [comment, graph] = [await run(`plan ns/${ns} -o markdown --max-objects 1`), await run(`plan ns/${ns} -o dot`)];
  expect([comment.code, comment.stdout]).toEqual([3, expect.stringMatching(/^### Refused.*```mermaid\n/s)]);
  expect([graph.code, graph.stdout]).toEqual([0, expect.stringMatching(/^digraph .*"ConfigMap\\n.*\}\n$/s)]);
});

test.concurrent('bash and kubectl complete kinds, namespaces, names and open teardowns', async () => {
  const { ns } = await createHeld(lab);
  const id = await startTeardown(lab, ['cm/held-0', '-n', ns]);
  await lab.kube.createAll(['a:b', 'a$(id)', '--all'].map((name) => make.role(ns, name, [])));
  async function inBash(line, setUp = '') {
    const word = line.split(/[ =:]/).at(-1);
    const call = `COMP_LINE='teardown ${line}'; COMP_POINT=\${#COMP_LINE}; _teardown teardown '${word}'`;
    const script = `${setUp}\nsource <(teardown completion bash); ${call}; echo "\${COMPREPLY[*]}"`;
    const { stdout, stderr } = await paste(lab, script);
    return `${stdout.trim()}${stderr}`;
  }
  expect(await inBash('delete configm')).toBe('configmaps');
  expect(await inBash(`plan --namespace=${ns.slice(0, -1)}`)).toBe(ns);
  expect(await inBash(`-n ${ns} delete role `)).toBe('a:b');
  expect(await inBash(`explain role/${ns}/a:`)).toBe('b');
  await until('the teardown to be listed', async () => (await inBash('abort ')).includes(`configmap/${ns}/held-0`));
  expect(await inBash(`status ${handleOf(id).slice(0, 6)}`)).toBe(handleOf(id));
  expect(await inBash('status ', 'unset TEMPORAL_ADDRESS; export TEARDOWN_STATE_DIR=unused')).toBe('');
  expect(existsSync(join(lab.dir, 'unused'))).toBe(false);

  for (const name of ['kubectl-teardown', 'kubectl_complete-teardown']) symlinkSync(CLI, join(lab.dir, 'bin', name));
  const { stdout } = await lab.kubectl(['__complete', 'teardown', 'delete', '-n', ns, 'cm/h']);
  expect(stdout).toBe('cm/held-0\n:4\n');
});

test.concurrent('a dry run on the server leaves a CRD, its objects and their finalizers as they are', async () => {
  const [ns] = await createMaps();
  const crd = await lab.kube.installCrd(make.crd({ group: `${ns}.example.com`, kind: 'Cog' }));
  const annotations = { 'durable-teardown.dev/added.cogs': HOLD };
  const cog = await lab.kube.create(make.custom(crd, ns, 'a', { finalizers: [HOLD], annotations }));
  const { name } = crd.metadata;
  expect(await run(`delete crd/${name} --include-dependants -y --dry-run=server`)).toMatchObject({ code: 0 });
  const { json } = await run(`remove-finalizers --kinds ${name} -y --dry-run=server -o json`);
  expect(json).toMatchObject({ outcome: 'clean', dryRun: true, finalizers: [{ removed: false }] });
  expect(productWrites(lab, ns).map(({ verb }) => verb)).toEqual(['delete', 'patch']);
  expect([await areUntouched(lab, [crd, cog]), await finalizersOf(lab, cog)]).toEqual([true, [HOLD]]);
});
