import { MANAGED_BY, OPT_IN, policy, route, ROUTE_FINALIZER, target } from '../../lab/routes.js';
import * as make from '../../lab/fixtures.js';
import { TENANT_FINALIZER, TENANT_LABEL, tenantCrd } from '../stage.js';
import { hasLost, isGone } from './needs.js';
import { addFinalizer, dropFinalizer, holds, letGo, PROTECT, RIVALS } from './rival.js';

const BINDING = 'policy.k3k.io/policy-name';
const POLICY_FINALIZER = 'policy.k3k.io/finalizer';

const released = (scene, object, finalizer) =>
  scene.until(`the release of ${finalizer}`, () => !holds(scene.ledger.current(object), finalizer));

async function createRoute(scene, finalizers, { role = 'doomed', labels } = {}) {
  const { name } = scene;
  const ns = await scene.sharedNamespace();
  const [web, own] = await Promise.all([
    scene.create('bystander', route(ns, name, { finalizers })),
    scene.create(role, policy(ns, `httproute-${name}`, [target(name)], { labels })),
  ]);
  return { ns, web, own };
}

export async function deletedRoute(scene, { contested }) {
  const { name } = scene;
  const finalizers = contested ? [RIVALS[0], ROUTE_FINALIZER, RIVALS[1]] : [ROUTE_FINALIZER];
  const { ns, web, own } = await createRoute(scene, finalizers);
  const [shared] = await scene.createAll('bystander', [
    policy(ns, `${name}-shared`, [target('elsewhere'), target(name)]),
    policy(ns, `${name}-hand-written`, [target(name)]),
  ]);
  const namesRoute = ({ spec }) => spec.targetRefs.some((reference) => reference.name === name);
  scene.owes(web, ROUTE_FINALIZER, [isGone(own), hasLost(shared, 'the route', namesRoute)]);
  scene.expect(web, ['clean'], { gone: [own], otherChanges: 1 });
  const race = contested && scene.before('PATCH', web, () => dropFinalizer(scene, web, RIVALS[0]));
  await scene.remove(web);
  await race;
  await letGo(scene, web);
  await scene.gone(web);
}

export async function optedOutRoute(scene) {
  const { web, own } = await createRoute(scene, [RIVALS[0], ROUTE_FINALIZER]);
  scene.owes(web, ROUTE_FINALIZER, [isGone(own)]);
  scene.expect(web, ['clean'], { gone: [own] });
  const race = scene.before('PATCH', web, () =>
    addFinalizer(scene, web).then(() => dropFinalizer(scene, web, RIVALS[0])),
  );
  await scene.edit(
    web,
    ({ metadata }) => OPT_IN in metadata.annotations && { metadata: { annotations: { [OPT_IN]: null } } },
  );
  await race;
  await released(scene, web, ROUTE_FINALIZER);
  await scene.until('its annotations to go', () => !scene.ledger.current(web).metadata.annotations?.[MANAGED_BY]);
}

export async function blockedRoute(scene, { action }) {
  const { web, own } = await createRoute(scene, [ROUTE_FINALIZER], {
    role: 'protected',
    labels: { [PROTECT]: 'true' },
  });
  scene.owes(web, ROUTE_FINALIZER, [isGone(own)]);
  scene.expect(web, [action === 'abort' ? 'incomplete' : 'forced'], { left: action === 'abort' ? [web, own] : [own] });
  await scene.remove(web);
  await scene.decide(await scene.workflowOf(web), action, {
    cause: 'protected',
    object: web,
    finalizer: ROUTE_FINALIZER,
  });
  if (action !== 'abort') await scene.gone(web);
}

export async function boundPolicy(scene) {
  const { name } = scene;
  const k3k = (kind, metadata) => ({ apiVersion: 'k3k.io/v1beta1', kind, metadata, spec: {} });
  const [bound, ns] = await scene.createAll('bystander', [
    k3k('VirtualClusterPolicy', { name, finalizers: [POLICY_FINALIZER, RIVALS[0]] }),
    make.namespace(name, { labels: { [BINDING]: name } }),
  ]);
  const cluster = await scene.create('bystander', k3k('Cluster', { namespace: name, name: 'virtual' }));
  await scene.edit(
    cluster,
    ({ status }) => !status?.policy && { status: { policy: { name } } },
    scene.lab.kube.patchStatus,
  );
  scene.owes(bound, POLICY_FINALIZER, [
    hasLost(ns, 'its binding', ({ metadata }) => BINDING in metadata.labels),
    hasLost(cluster, 'its policy', ({ status }) => status?.policy),
  ]);
  // The preset says to release once the retries have run out.
  scene.facts.decisions.push({
    action: 'release',
    uid: bound.metadata.uid,
    finalizer: POLICY_FINALIZER,
    at: Date.now(),
  });
  scene.expect(bound, ['clean', 'forced'], { otherChanges: 2 });
  await scene.remove(bound);
  await letGo(scene, bound);
  await scene.gone(bound);
}

export async function tenant(scene) {
  const { name } = scene;
  const ns = await scene.sharedNamespace();
  const of = (owner, suffix) => make.configMap(ns, `${name}-${suffix}`, { labels: { [TENANT_LABEL]: owner } });
  const dependants = await scene.createAll('doomed', [of(name, 'a'), of(name, 'b')]);
  await scene.create('bystander', of(`${name}-neighbour`, 'c'));
  const manifest = make.custom(tenantCrd, undefined, name, { finalizers: [RIVALS[0]] });
  const creating = scene.create('bystander', manifest);
  const race = scene.before('PATCH', manifest, async () => addFinalizer(scene, await creating));
  const owner = await creating;
  scene.owes(owner, TENANT_FINALIZER, dependants.map(isGone));
  scene.expect(owner, ['clean'], { gone: dependants });
  await race;
  await scene.until('the finalizer to be added', () => holds(scene.ledger.current(owner), TENANT_FINALIZER));
  await scene.remove(owner);
  await letGo(scene, owner);
  await scene.gone(owner);
}
