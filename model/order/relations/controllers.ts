import { groupBy, reachable, unique } from '../../collections.js';
import { hasThirdPartyFinalizer } from '../../kubernetes/finalizers.js';
import { is, isConfiguration, isCustom, isNamespace, isWorkload } from '../../kubernetes/kinds.js';
import { groupOf, resourceName, type Address, type LiveObject } from '../../kubernetes/objects.js';
import { accountKey, cluesFor, covers, mentionsAny, reaches, type Grant } from '../../kubernetes/workloads.js';
import { isNetworkPolicy, needsController } from '../defaults.js';
import type { Edge } from '../edge.js';
import type { Cluster } from '../facts.js';

/** A planned workload that no other workload owns. */
export interface Program {
  object: LiveObject;
  aliases: readonly string[];
  grants: readonly Grant[];
}

export function programsOf({ planned, snapshot, facts }: Cluster): Program[] {
  const grants = groupBy(facts.rights.grants, ({ account }) => accountKey(account));
  return planned
    .filter((object) => isWorkload(object) && !snapshot.ownersOf(object).some(isWorkload))
    .map((object) => {
      const { serviceAccount: name = '', aliases = [object.name] } = facts.specs.get(object)?.pod ?? {};
      return { object, aliases, grants: grants.get(accountKey({ namespace: object.namespace, name })) ?? [] };
    });
}

/** Where a plan holds an operator that nothing identifies, it is beside the object or in no planned namespace. */
export function nearby(cluster: Cluster, objects: readonly LiveObject[]): (namespace?: string) => LiveObject[] {
  const homes = groupBy(objects, ({ namespace }) => {
    const home = cluster.snapshot.namespace(namespace);
    return home && cluster.isPlanned(home) ? namespace : undefined;
  });
  return (namespace) =>
    namespace === undefined ? [...objects] : [...(homes.get(namespace) ?? []), ...(homes.get(undefined) ?? [])];
}

/** An object needs whatever may finalize it. The config knows best, then RBAC, then names. */
export function controllers(cluster: Cluster): Edge[] {
  const { planned, snapshot, facts, rules } = cluster;
  const programs = programsOf(cluster);
  const needy = planned.filter(needsController);
  const users = reachable(needy.filter(hasThirdPartyFinalizer), (one) => snapshot.ownersOf(one));
  const unowned = programs.filter(({ object }) => !users.has(object) && !snapshot.ownersOf(object).some(isCustom));
  const suspectsNear = nearby(
    cluster,
    unowned.map(({ object }) => object),
  );

  const kinds = groupBy(needy, (one) => `${resourceName(one.type)} ${one.finalizers.join()}`);
  return [...kinds.values()].flatMap((alike) => {
    const [sample] = alike;
    const { type, finalizers } = sample;
    const isHeld = hasThirdPartyFinalizer(sample);
    const mapped = rules.controllers.filter(({ finalizer }) => finalizers.includes(finalizer));
    const configured = mapped.flatMap(({ name, namespace }) => cluster.named(name, namespace).filter(isWorkload));
    const clues = cluesFor(type, finalizers);
    const candidates = programs
      .map(({ object, aliases, grants }) => ({
        object,
        grants: grants.filter((grant) => covers(grant, type, 'any')),
        // What a project's own resource runs has the project's name, and is no operator for that.
        isNamed:
          mentionsAny(aliases, clues) &&
          !mentionsAny(
            object.owners.map(({ apiVersion }) => groupOf(apiVersion)),
            clues,
          ),
      }))
      .filter(({ grants, isNamed }) => grants.length > 0 || isNamed);
    const places = groupBy(alike, ({ namespace }) => namespace);
    const exact = isCustom(sample) ? facts.rights.grants.filter((grant) => covers(grant, type, 'exact')) : [];

    const edges = [...places].flatMap(([namespace, from]): Edge[] => {
      const sure: LiveObject[] = [];
      const likely: LiveObject[] = [];
      const named: LiveObject[] = [];
      for (const { object, grants, isNamed } of candidates) {
        const rights = grants.filter((grant) => reaches(grant, namespace));
        const isMeant = isNamed || rights.some((grant) => exact.includes(grant));
        if (rights.length > 0) (isHeld && isMeant ? sure : likely).push(object);
        // One that has such objects at home seems to serve only those.
        else if (grants.length === 0 && (object.namespace === namespace || !places.has(object.namespace)))
          named.push(object);
      }
      const certain: Edge = {
        from,
        to: sure,
        evidence: 'controller',
        reason: 'is finalized by',
        serves: true,
      };
      if (isNamespace(sample)) return [certain];
      const isKnown = mapped.length + sure.length > 0 || exact.some((grant) => reaches(grant, namespace));
      const guess = { from, evidence: 'guess', serves: true } as const;
      const unknown = isHeld && !isKnown ? suspectsNear(namespace) : [];
      return [
        certain,
        { ...guess, to: likely, reason: 'may be controlled by' },
        { ...guess, to: named, reason: 'may be controlled by the similarly named' },
        { ...guess, to: unknown, reason: 'has an unknown controller, which may be', anyOf: true },
      ];
    });
    const reason = 'is finalized, as the config says, by';
    return [...edges, { from: alike, to: configured, evidence: 'statement', reason, serves: true }];
  });
}

/** A controller reads its configuration through the API, so it may need any that is in its namespace. */
export function controllerNeeds(cluster: Cluster, workloads: readonly LiveObject[]): Edge[] {
  const { planned, facts } = cluster;
  const find = ({ type, name, namespace }: Address): LiveObject[] =>
    cluster.named(name, namespace).filter((one) => is(one, type));
  const bindings = groupBy(facts.rights.bindings, ({ account }) => accountKey(account));
  const isSetting = (one: LiveObject): boolean => isConfiguration(one) || isNetworkPolicy(one);
  // One with a finalizer may be waiting for this very controller.
  const settings = groupBy(
    workloads.length === 0 ? [] : planned.filter((one) => isSetting(one) && !hasThirdPartyFinalizer(one)),
    ({ namespace }) => namespace,
  );
  const rights = workloads.map((workload): Edge => {
    const account = { namespace: workload.namespace, name: facts.specs.get(workload)?.pod?.serviceAccount ?? '' };
    // A binding in another namespace is of use only until that one is empty.
    const own = (bindings.get(accountKey(account)) ?? []).filter(
      ({ binding }) => (binding.namespace ?? workload.namespace) === workload.namespace,
    );
    const to = unique(own.flatMap(({ binding, role }) => [...find(binding), ...find(role)]));
    return { from: [workload], to, evidence: 'reference', reason: 'has its rights from' };
  });
  const homes = [...groupBy(workloads, ({ namespace }) => namespace)].map(([namespace, from]): Edge => {
    const to = [...(settings.get(namespace) ?? []), ...(settings.get(undefined) ?? [])];
    return { from, to, evidence: 'guess', reason: 'may be a controller that uses', isLocal: true, anyOf: true };
  });
  return [...rights, ...homes];
}
