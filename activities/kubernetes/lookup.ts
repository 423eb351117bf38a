import { toLive, type RawObject } from '../../clients/kubernetes/raw.js';
import { groupBy, unique } from '../../model/collections.js';
import { servedAs, unavailableApi, type Discovery } from '../../model/kubernetes/discovery.js';
import { is, isExtension, TYPES } from '../../model/kubernetes/kinds.js';
import { resourceName, type Address, type LiveObject, type ResourceType } from '../../model/kubernetes/objects.js';
import type { ReadFailure } from '../../model/kubernetes/read-failures.js';
import type { Query, Reader } from './reader.js';

export interface Lookup<Wanted> {
  /** What has these names now. It may hold other objects too. */
  found: LiveObject[];
  /** Neither seen nor known to be absent. */
  unknown: { wanted: Wanted; readFailure: ReadFailure }[];
}

const FEW = 8;

/** Reads metadata, or whole objects for the few kinds whose traits matter. */
export function liveQuery(type: ResourceType, withBackends = false): Query<RawObject, LiveObject> {
  const full = is({ type }, TYPES.service) || is({ type }, TYPES.volume) || (withBackends && isExtension({ type }));
  return { type, full, keep: (raw) => toLive(type, raw) };
}

async function lookUpKind<Wanted extends Address>(
  reader: Reader,
  type: ResourceType,
  wanted: readonly Wanted[],
): Promise<Lookup<Wanted>> {
  const query = liveQuery(type);
  const namespaces = unique(wanted.flatMap(({ namespace }) => namespace ?? []));
  const listed = wanted.length > FEW ? await reader.list(query, namespaces) : undefined;
  // RBAC may allow reading an object by name where it forbids a list.
  const unlisted = wanted.filter(
    ({ namespace }) => listed?.readFailures.some((readFailure) => readFailure.namespace === namespace) ?? true,
  );
  const singles = await Promise.all(
    unlisted.map(async (one) => ({ one, ...(await reader.get({ ...one, type }, query.full ?? false)) })),
  );
  return {
    found: [...(listed?.items ?? []), ...singles.flatMap(({ items }) => items.map(query.keep))],
    unknown: singles.flatMap(({ one, readFailures }) =>
      readFailures.map((readFailure) => ({ wanted: one, readFailure })),
    ),
  };
}

/** Finds objects by name, at whatever version their kind is served now. A kind whose CRD is gone has no objects. */
export async function lookUp<Wanted extends Address>(
  reader: Reader,
  discovery: Discovery,
  wanted: readonly Wanted[],
): Promise<Lookup<Wanted>> {
  const kinds = [...groupBy(wanted, ({ type }) => resourceName(type)).values()];
  const lookups = await Promise.all(
    kinds.map(async (members): Promise<Lookup<Wanted>> => {
      const [{ type: planned }] = members;
      const type = servedAs(discovery, planned);
      const api = type ? undefined : unavailableApi(discovery, planned.group);
      // Where discovery is silent, the kind's own path still has to say that it is not served.
      if (api === undefined) return lookUpKind(reader, type ?? planned, members);
      const readFailure: ReadFailure = { why: 'unavailable', resource: api, verb: 'list' };
      return { found: [], unknown: members.map((one) => ({ wanted: one, readFailure })) };
    }),
  );
  return { found: lookups.flatMap(({ found }) => found), unknown: lookups.flatMap(({ unknown }) => unknown) };
}
