// What the scenes share. A `build` is the lab with the command of either the release or today's code.
import * as make from '../lab/fixtures.js';
import { until } from '../lab/index.js';
import { createShop } from '../lab/pruning.js';
import { writeManifests } from '../lab/replacing.js';
import { createHeld, HOLD } from '../lab/signalling.js';

export const SOON = ['--stuck-after', '1s'];
export const RELEASE = ['--finalizer', HOLD, '--reason', 'checked'];
const FOLLOW = ['--timeout', '60s'];

export function buildOf(lab, cli, env) {
  const spawnTeardown = (args, options) =>
    lab.spawn(process.execPath, [cli, ...args], { ...options, env: { ...env, ...options?.env } });
  const teardown = (args, options) => spawnTeardown(args, options).exited;

  /** The report that a command prints. The command must succeed. */
  async function run(...args) {
    const result = await teardown([...args, '-o', 'json']);
    if (result.code !== 0)
      throw new Error(`${args.join(' ')} exited with ${result.code}\n${result.stdout}${result.stderr}`);
    return result.json;
  }

  return {
    ...lab,
    spawnTeardown,
    teardown,
    run,
    start: async (...args) => (await run(...args, '--yes', '--no-wait')).id,
    /** Runs a command that follows a teardown to its end. */
    finish: (...args) => run(...args, ...FOLLOW),
  };
}

export const letGo = (lab, object) => lab.kube.patch(object, { metadata: { finalizers: null } });

/** The names of those that still exist. */
export async function survivors(lab, objects) {
  const stored = await Promise.all(objects.map(lab.kube.get));
  return stored.filter(Boolean).map(({ metadata }) => metadata.name);
}

export async function listWorkflows(client, query) {
  const found = [];
  for await (const workflow of client.workflow.list({ query })) found.push(workflow);
  return found;
}

export const firstId = (client, query) =>
  until(`a workflow with ${query}`, async () => (await listWorkflows(client, query))[0]?.workflowId);

export const trigger = (client, lab, name) =>
  until(`the Schedule ${name} to be triggered`, async () => {
    await client.schedule.getHandle(`teardown-schedule:${lab.clusterId}:prune:${name}`).trigger();
    return true;
  });

// In each of these a finalizer holds up the first wave, which leaves today's build something to delete or create.

export async function heldDelete(lab, finalizers) {
  const { ns, objects } = await createHeld(lab, { finalizers });
  objects.push(await lab.kube.create(make.secret(ns, 'credentials', { a: 'b' })));
  return { ns, objects, args: ['delete', 'configmap/held-0', 'secret/credentials', '-n', ns, ...SOON] };
}

export async function heldPrune(lab) {
  const shop = await createShop(lab, { stale: ['held', 'stale'] });
  const held = await lab.kube.patch(shop.map('held'), { metadata: { finalizers: [HOLD] } });
  return { shop, held, args: ['prune', '-f', shop.dir, ...shop.scope(), ...SOON] };
}

export async function heldReplace(lab) {
  const { ns } = await createHeld(lab, { count: 0 });
  const secret = (password, meta) => ({ ...make.secret(ns, 'login', { password }, meta), immutable: true });
  await lab.kube.create(secret('before', { finalizers: [HOLD] }));
  return {
    args: ['replace', '-f', writeManifests(lab, secret('after')), ...SOON],
    async secrets() {
      const stored = await lab.kube.list('v1', 'Secret', { namespace: ns });
      return Object.fromEntries(stored.map(({ metadata, data }) => [metadata.name, atob(data.password ?? '')]));
    },
  };
}

const tenantCrd = make.crd({ group: 'example.com', kind: 'Tenant' });
const TENANT = 'example.com/tenant';

export const installTenants = (lab) => lab.kube.installCrd(tenantCrd);

/** A tenant with two dependants, and the rule that cleans up after it. */
export async function heldTenant(lab) {
  const { ns } = await createHeld(lab, { count: 0 });
  const labels = { [TENANT]: ns };
  const [tenant, held, secret] = await lab.kube.createAll([
    make.custom(tenantCrd, ns, ns, { finalizers: [TENANT] }),
    make.configMap(ns, 'held', { labels, finalizers: [HOLD] }),
    make.secret(ns, 'credentials', { a: 'b' }, { labels }),
  ]);
  const cleanup = { type: 'dependants', kinds: ['configmaps', 'secrets'], label: TENANT };
  const rule = { name: 'tenants', kinds: [tenantCrd.metadata.name], namespaces: [ns], finalizer: TENANT, cleanup };
  return { tenant, held, secret, rule };
}
