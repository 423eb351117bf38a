import { liveQuery, lookUp } from '../../activities/kubernetes/lookup.js';
import { createReader, joinReadings } from '../../activities/kubernetes/reader.js';
import type { Address } from '../../clients/kubernetes/reading.js';
import { findType, findTypes } from '../../model/catalog.js';
import { unique, uniqueBy } from '../../model/collections.js';
import { UsageError } from '../../model/errors.js';
import type { Gap } from '../../model/gaps.js';
import { homeOf } from '../../model/kinds.js';
import { groupOf, resourceName, slotOf, type LiveObject, type ResourceType } from '../../model/objects.js';
import { MOST_NAMESPACES } from '../../model/plan.js';
import { clip, listSome } from '../../model/text.js';
import type { Manifest } from '../input/manifests.js';
import type { Cluster } from './cluster.js';
import { createKindResolver } from './manifest-kinds.js';
import type { TargetFlags } from './options.js';
import type { TargetRequest } from './target-syntax.js';

export interface Targets {
  /** How the request reads in a list. */
  label: string;
  /** The same whenever the same thing is asked for, whatever has gone since. */
  identity: unknown;
  /** Set when exactly one object was named. */
  single?: Address;
  kinds: string[];
  namespaces: string[];
  found: LiveObject[];
  missing: Address[];
  unreadable: { wanted: Address; gap: Gap }[];
  /** About kinds in manifests that the cluster does not serve as they are written. */
  warnings?: string[];
}

export const LABEL_LENGTH = 120;

function addressOf(type: ResourceType, name: string, namespace: string): Address {
  return { type, name, ...(type.namespaced && { namespace }) };
}

export function nameOf({ type, namespace, name }: Address): string {
  return [type.kind.toLowerCase(), namespace, name].filter(Boolean).join('/');
}

export function summarise(addresses: readonly Address[]): Pick<Targets, 'kinds' | 'namespaces'> {
  const namespaces = unique(
    addresses.flatMap((address) => (address.name === '' ? address.namespace : homeOf(address)) ?? []),
  );
  // Both become search attributes, whose values are limited to 2 kB.
  const fitting = (values: string[]): string[] =>
    values.sort().filter((_, index) => values.slice(0, index + 1).join('","').length < 1900);
  return {
    kinds: fitting(unique(addresses.map(({ type }) => type.kind.toLowerCase()))),
    namespaces: fitting(namespaces.slice(0, MOST_NAMESPACES)),
  };
}

async function findNamed(
  { kube, catalog }: Cluster,
  addresses: Address[],
  label?: string,
  identity?: unknown,
): Promise<Targets> {
  const wanted = uniqueBy(addresses, slotOf);
  const { found, unknown } = await lookUp(createReader(kube), catalog, wanted);
  const bySlot = new Map(found.map((object) => [slotOf(object), object]));
  const unreadable = new Set(unknown.map((entry) => entry.wanted));
  const names = wanted.map(nameOf);
  return {
    label: clip(label ?? listSome(names, 2), LABEL_LENGTH),
    identity: identity ?? wanted.map(slotOf).sort(),
    single: wanted.length === 1 ? wanted[0] : undefined,
    ...summarise(wanted),
    found: wanted.flatMap((address) => bySlot.get(slotOf(address)) ?? []),
    missing: wanted.filter((address) => !bySlot.has(slotOf(address)) && !unreadable.has(address)),
    unreadable: unknown,
  };
}

async function findSelected(
  { kube, catalog }: Cluster,
  kinds: string,
  { selector, allNamespaces }: TargetFlags,
  namespace: string,
): Promise<Targets> {
  const types = findTypes(catalog, kinds);
  const reader = createReader(kube);
  const readings = await Promise.all(
    types.map((type) =>
      reader.list({ ...liveQuery(type), labelSelector: selector }, allNamespaces ? [] : [namespace], allNamespaces),
    ),
  );
  const { items, gaps } = joinReadings(readings);
  const invalid = gaps.find(({ why }) => why === 'unavailable');
  if (invalid) throw new UsageError(`--selector "${selector ?? ''}" was turned down: ${invalid.detail ?? ''}`);
  const place = allNamespaces ? ['-A'] : types.some(({ namespaced }) => namespaced) ? ['-n', namespace] : [];
  const collections = types.map((type) => ({
    type,
    name: '',
    ...(type.namespaced && !allNamespaces && { namespace }),
  }));
  return {
    label: clip(
      [types.map(({ plural }) => plural).join(), ...(selector ? ['-l', selector] : ['--all']), ...place].join(' '),
      LABEL_LENGTH,
    ),
    identity: [types.map(resourceName).sort(), selector?.replace(/\s+/g, ' ').trim(), place],
    ...summarise([...collections, ...items]),
    found: items,
    missing: [],
    unreadable: collections.flatMap((wanted, index) => (readings[index]?.gaps ?? []).map((gap) => ({ wanted, gap }))),
  };
}

async function findInManifests(
  cluster: Cluster,
  manifests: Manifest[],
  flags: TargetFlags,
  namespace: string,
): Promise<Targets> {
  const kindOf = createKindResolver(cluster, manifests);
  const addresses: Address[] = [];
  const warnings = new Set<string>();
  for (const manifest of manifests) {
    const { name, where } = manifest;
    const { type, warning } = await kindOf(manifest);
    if (warning) warnings.add(warning);
    if (!type) continue;
    if (
      type.namespaced &&
      flags.namespace !== undefined &&
      (manifest.namespace ?? flags.namespace) !== flags.namespace
    ) {
      throw new UsageError(
        `${where}: the object is in namespace ${manifest.namespace ?? ''}, but --namespace is ${flags.namespace}.`,
      );
    }
    addresses.push(addressOf(type, name, manifest.namespace ?? namespace));
  }
  const identity = unique(
    manifests.map((one) => [groupOf(one.apiVersion), one.kind, one.namespace ?? namespace, one.name].join('/')),
  ).sort();
  const label = (flags.filename ?? []).map((source) => (source === '-' ? 'standard input' : source)).join(', ');
  const targets = await findNamed(cluster, addresses, label, identity);
  return { ...targets, single: identity.length === 1 ? targets.single : undefined, warnings: [...warnings] };
}

export function findTargets(cluster: Cluster, request: TargetRequest, flags: TargetFlags): Promise<Targets> {
  const namespace = flags.namespace ?? cluster.kube.access.defaultNamespace;
  switch (request.form) {
    case 'manifests':
      return findInManifests(cluster, request.manifests, flags, namespace);
    case 'selection':
      return findSelected(cluster, request.kinds, flags, namespace);
    case 'names':
      return findNamed(
        cluster,
        request.names.flatMap(({ kinds, name, namespace: own }) =>
          kinds.split(',').map((kind) => {
            const type = findType(cluster.catalog, kind);
            if (own !== undefined && !type.namespaced)
              throw new UsageError(`${type.kind} objects have no namespace: write ${kind}/NAME.`);
            return addressOf(type, name, own ?? namespace);
          }),
        ),
      );
  }
}
