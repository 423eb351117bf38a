import { toLive, type RawObject } from '../../clients/kubernetes/raw.js';
import { hasSpec, toSpec } from '../../clients/kubernetes/specs.js';
import { groupBy, unique, uniqueBy } from '../../model/collections.js';
import type { Discovery } from '../../model/kubernetes/discovery.js';
import { homeOf, isWorkload } from '../../model/kubernetes/kinds.js';
import { describe, slotOf, type Address, type LiveObject, type ResourceType } from '../../model/kubernetes/objects.js';
import type { ClusterSnapshot } from '../../model/kubernetes/snapshot.js';
import { needsController } from '../../model/order/defaults.js';
import { indexNames, NO_FACTS, type Facts } from '../../model/order/facts.js';
import { resolve } from '../../model/order/resolve.js';
import type { Reference, Spec } from '../../model/order/spec.js';
import { readRights } from './controllers.js';
import type { Query } from './lists.js';
import { lookUp, type Reader } from './reader.js';

/** From a claim to its volume to that one's class. */
const MOST_HOPS = 2;

/** Reads the bodies of `objects`, and of what they lead to within `mostHops` references. */
export async function readSpecs(
  reader: Reader,
  discovery: Discovery,
  snapshot: ClusterSnapshot,
  objects: readonly LiveObject[],
  mostHops: number,
): Promise<Omit<Facts, 'rights'>> {
  const names = indexNames(snapshot.objects);
  const clusterScoped = groupBy(
    discovery.types.filter(({ type, verbs }) => !type.namespaced && verbs.includes('get')).map(({ type }) => type),
    ({ kind }) => kind.toLowerCase(),
  );
  /** A snapshot of namespaces has none of these. */
  const addressesOf = ({ kind, noun, name, backwards }: Reference): Address[] =>
    (backwards || !/(class|^persistentvolume)$/i.test(kind ?? noun)
      ? []
      : (clusterScoped.get((kind ?? noun).toLowerCase()) ?? [])
    )
      .filter(() => /^[a-z0-9][a-z0-9.-]*$/.test(name))
      .map((type) => ({ type, name }));
  const isWanted = (reference: Reference): boolean =>
    names.namedAnywhere(reference.name).length + addressesOf(reference).length > 0;

  const specs = new Map<LiveObject, Spec>();
  const others: LiveObject[] = [];
  const asked = new Set<string>();
  let complete = true;
  async function read(addresses: readonly Address[], hops: number): Promise<void> {
    const wanted = uniqueBy(addresses.filter(hasSpec), slotOf).filter((address) => !asked.has(slotOf(address)));
    const slots = new Set(wanted.map(slotOf));
    for (const slot of slots) asked.add(slot);
    const next: Address[] = [];
    const queryFor = (type: ResourceType): Query<RawObject, LiveObject> => ({
      type,
      full: true,
      keep(raw: RawObject) {
        const fresh = toLive(type, raw);
        const slot = slotOf(fresh);
        const known = names.named(fresh.name, fresh.namespace).find((one) => slotOf(one) === slot);
        if (!slots.delete(slot)) return known ?? fresh;
        const object = known ?? fresh;
        const spec = toSpec(type, raw, isWanted);
        if (!known) others.push(fresh);
        specs.set(object, spec);
        for (const reference of hops < mostHops ? spec.references : []) {
          const { targets } = resolve(names, object, reference);
          // What a workload that stays needs is of no account here.
          next.push(...(targets.length > 0 ? targets.filter((one) => !isWorkload(one)) : addressesOf(reference)));
        }
        return object;
      },
    });
    const { unknown } = await lookUp(reader, discovery, wanted, queryFor);
    // RBAC may allow a list and no get. What was just seen and now yields to neither is a lapse, which would hide a use.
    const missed = hops === 0 ? unknown.map((one) => one.wanted) : [];
    const [lapse] = (await lookUp(reader, discovery, missed, queryFor, 0)).unknown;
    if (lapse) throw new Error(`${describe(lapse.wanted)} was read a moment ago, and now cannot be`);
    if (unknown.length > missed.length) complete = false;
    if (next.length > 0) await read(next, hops + 1);
  }

  await read(objects, 0);
  return { specs, others, complete };
}

/** Reads what the order and the impact of `planned` depend on. */
export async function readFacts(
  reader: Reader,
  discovery: Discovery,
  snapshot: ClusterSnapshot,
  planned: readonly LiveObject[],
): Promise<Facts> {
  const mayBeServed = (object: LiveObject): boolean =>
    needsController(object) || (hasSpec(object) && !isWorkload(object));
  const [rights, read] = await Promise.all([
    planned.some(isWorkload) && planned.some(mayBeServed)
      ? readRights(reader, unique(planned.flatMap((object) => homeOf(object) ?? [])), false)
      : undefined,
    readSpecs(reader, discovery, snapshot, planned, planned.length > 1 ? MOST_HOPS : 0),
  ]);
  return { ...read, rights: rights ?? NO_FACTS.rights, complete: read.complete && !rights?.readFailures.length };
}
