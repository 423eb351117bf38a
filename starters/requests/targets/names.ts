import { createReader, liveQuery, lookUp } from '../../../activities/kubernetes/reader.js';
import { uniqueBy } from '../../../model/collections.js';
import { UsageError } from '../../../model/errors.js';
import { findType } from '../../../model/kubernetes/discovery.js';
import { isNamespace } from '../../../model/kubernetes/kinds.js';
import { slotOf, type Address, type ResourceType } from '../../../model/kubernetes/objects.js';
import { clip, listSome } from '../../../model/text/text.js';
import type { Cluster } from '../cluster.js';
import { LABEL_LENGTH, nameOf, summarise, type TargetForm, type Targets } from './form.js';

interface Name {
  kinds: string;
  namespace?: string;
  name: string;
}

/** Anything else would change the path of a request, and so what it reaches. */
export function checkName(name: string, source: string): string {
  if (name.trim() === '' || /^\.\.?$|[/%]/.test(name)) throw new UsageError(`${source} does not hold a valid name.`);
  return name;
}

export function checkNamespace(namespace: string | undefined, source: string): void {
  if (namespace !== undefined && !/^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/.test(namespace)) {
    throw new UsageError(`${source}: "${namespace}" is not a valid namespace name.`);
  }
}

function parseName(word: string, flagged: string | undefined): Name {
  const [kinds = '', first, second, extra] = word.split('/');
  if (first === undefined || extra !== undefined)
    throw new UsageError(`The target "${word}" must be KIND/NAME or KIND/NAMESPACE/NAME.`);
  if (second !== undefined) checkNamespace(first, `The target "${word}"`);
  if (second !== undefined && flagged !== undefined && flagged !== first)
    throw new UsageError(`The target "${word}" is in namespace ${first}, but --namespace is ${flagged}.`);
  return {
    kinds,
    name: checkName(second ?? first, `The target "${word}"`),
    ...(second !== undefined && { namespace: first }),
  };
}

export function addressOf(type: ResourceType, name: string, namespace: string): Address {
  return { type, name, ...(type.namespaced && { namespace }) };
}

export async function findNamed(
  { kube, discovery }: Cluster,
  addresses: Address[],
  label?: string,
  identity?: unknown,
): Promise<Targets> {
  const wanted = uniqueBy(addresses, slotOf);
  // Namespaces are few enough that one list beats a request for each.
  const few = wanted.every(isNamespace) ? 1 : undefined;
  const { found, unknown } = await lookUp(createReader(kube), discovery, wanted, liveQuery, few);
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

/** KIND/NAME, KIND/NAMESPACE/NAME, or KIND NAME... */
export const byNames: TargetForm = (words, flags) => {
  const [first, ...rest] = words;
  if (first === undefined) return undefined;
  if (flags.allNamespaces)
    throw new UsageError('-A needs --selector or --all. A name belongs to one namespace: use -n.');
  if (!first.includes('/') && rest.length === 0)
    throw new UsageError(
      `Say which ${first}: give a name, --selector or --all. If ${first} is a name, put its kind first, as in namespace/${first}.`,
    );
  // Chat tools and wikis turn -- into a dash, and a flag that is taken for a missing name would be ignored.
  const flaglike = first.includes('/') ? undefined : rest.find((word) => /^[\p{Pd}\u2212]|[=\s]/u.test(word));
  if (flaglike !== undefined)
    throw new UsageError(`"${flaglike}" looks like a mistyped flag. If it is a name, write it as ${first}/NAME.`);
  const names: Name[] = first.includes('/')
    ? words.map((word) => parseName(word, flags.namespace))
    : rest.map((name) => ({ kinds: first, name: checkName(name, `The target "${first} ${name}"`) }));
  return (cluster, namespace) => {
    const addresses = names.flatMap(({ kinds, name, namespace: own }) =>
      kinds.split(',').map((kind) => {
        const type = findType(cluster.discovery, kind);
        if (own !== undefined && !type.namespaced)
          throw new UsageError(`${type.kind} objects have no namespace: write ${kind}/NAME.`);
        return addressOf(type, name, own ?? namespace);
      }),
    );
    return findNamed(cluster, addresses);
  };
};
