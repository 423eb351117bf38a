import { setTimeout as sleep } from 'node:timers/promises';
import { contextNames } from '../../../clients/kubernetes/context.js';
import { discover } from '../../../clients/kubernetes/discovery.js';
import { loadKubeAccess } from '../../../clients/kubernetes/kubeconfig.js';
import { listAll, type Collection } from '../../../clients/kubernetes/read.js';
import { connectKube, type Kube } from '../../../clients/kubernetes/transport.js';
import { findType, storedTypes } from '../../../model/kubernetes/discovery.js';
import { isCustom, TYPES } from '../../../model/kubernetes/kinds.js';
import { resourceName } from '../../../model/kubernetes/objects.js';
import { SECOND } from '../../../model/text/duration.js';
import type { TemporalFlags } from '../options.js';

export interface Offer {
  value: string;
  about?: string;
}

/** A line so far. `word` is the one being completed. */
export interface Typed {
  word: string;
  operands: string[];
  flags: TemporalFlags & { namespace?: string };
}

const PATIENCE_MS = 3 * SECOND;

export function inTime<Item>(work: Promise<Item[]>): Promise<Item[]> {
  return Promise.race([work, sleep(PATIENCE_MS, [], { ref: false })]);
}

async function fromCluster({ flags }: Typed, read: (kube: Kube) => Promise<string[]>): Promise<Offer[]> {
  const access = await loadKubeAccess(flags);
  try {
    return (await inTime(read(connectKube(access)))).map((value) => ({ value }));
  } finally {
    // This also ends a credential plugin that still runs.
    access.close();
  }
}

function namesIn(kube: Kube, collection: Collection): Promise<string[]> {
  return listAll(kube, collection, ({ metadata }) => metadata.name);
}

/** Each kind once, under the first of its names that starts as the word does. */
async function kindsIn(kube: Kube, word: string): Promise<string[]> {
  const discovery = await discover(kube);
  const stored = new Set(storedTypes(discovery));
  const earlier = word.slice(0, word.lastIndexOf(',') + 1);
  return discovery.types
    .filter(({ type }) => stored.has(type))
    .flatMap(({ type, aliases }) => {
      const names = [isCustom({ type }) ? resourceName(type) : type.plural, ...aliases];
      return names.map((name) => `${earlier}${name}`).find((name) => name.startsWith(word)) ?? [];
    });
}

export function contexts({ flags }: Typed): Offer[] {
  return contextNames(flags).map((value) => ({ value }));
}

export function namespaces(typed: Typed): Promise<Offer[]> {
  return fromCluster(typed, (kube) => namesIn(kube, { type: TYPES.namespace }));
}

export function kinds(typed: Typed): Promise<Offer[]> {
  return fromCluster(typed, (kube) => kindsIn(kube, typed.word));
}

/** KIND NAME..., KIND/NAME or KIND/NAMESPACE/NAME. `alone`: a kind cannot stand without its name. */
export function targets(typed: Typed, alone = false): Promise<Offer[]> {
  const { word, operands, flags } = typed;
  const [first] = operands;
  return fromCluster(typed, async (kube) => {
    const path = word.split('/').slice(0, -1);
    const [kind = first?.includes('/') ? undefined : first, own] = path;
    if (kind === undefined) return (await kindsIn(kube, word)).map((name) => (alone || first ? `${name}/` : name));
    const type = findType(await discover(kube), kind);
    const names = await namesIn(kube, { type, namespace: own ?? flags.namespace ?? kube.access.defaultNamespace });
    const words = names.map((name) => [...path, name].join('/')).filter((one) => !operands.includes(one));
    const mayNameNamespace = path.length === 1 && type.namespaced && flags.namespace === undefined;
    if (!mayNameNamespace || words.some((one) => one.startsWith(word))) return words;
    return (await namesIn(kube, { type: TYPES.namespace })).map((name) => `${kind}/${name}/`);
  });
}
