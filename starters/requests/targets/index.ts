import { unique, uniqueBy } from '../../../model/collections.js';
import { UsageError } from '../../../model/errors.js';
import { slotOf } from '../../../model/kubernetes/objects.js';
import { clip } from '../../../model/text/text.js';
import type { Cluster } from '../cluster.js';
import { LABEL_LENGTH, selects, type Finder, type TargetFlags, type TargetForm, type Targets } from './form.js';
import { byHelmReleases } from './helm.js';
import { byManifests, checkBesideManifests } from './manifests.js';
import { byNames, checkNamespace } from './names.js';
import { bySelector } from './selector.js';
import { byWholeCluster } from './whole-cluster.js';

/** The first that recognises the input reads it. Names come last, since any words can be names. */
const FORMS: TargetForm[] = [byWholeCluster, bySelector, byNames];

export function joinTargets(parts: readonly Targets[]): Targets {
  const all = <Item>(of: (part: Targets) => readonly Item[] | undefined): Item[] =>
    parts.flatMap((part) => of(part) ?? []);
  const last = unique(all((part) => part.last));
  return {
    label: clip(parts.map(({ label }) => label).join(', '), LABEL_LENGTH),
    identity: unique(parts.map(({ identity }) => JSON.stringify(identity))).sort(),
    kinds: unique(all(({ kinds }) => kinds)),
    namespaces: unique(all(({ namespaces }) => namespaces)),
    found: uniqueBy(
      all(({ found }) => found),
      slotOf,
    ),
    missing: all(({ missing }) => missing),
    absent: all(({ absent }) => absent),
    unreadable: all(({ unreadable }) => unreadable),
    warnings: all(({ warnings }) => warnings),
    remnants: all(({ remnants }) => remnants),
    hooks: uniqueBy(
      all(({ hooks }) => hooks),
      ([{ record, index, event }]) => [record.uid, index, event].join(),
    ),
    last: last.length > 0 ? last : undefined,
  };
}

/** Reads targets as kubectl writes them. It needs no cluster, and returns the function that finds them in one. */
export async function parseTargets(
  words: readonly string[],
  flags: TargetFlags,
  say: (line: string) => void = () => undefined,
): Promise<(cluster: Cluster) => Promise<Targets>> {
  checkNamespace(flags.namespace, '--namespace');
  const releases = byHelmReleases(flags);
  checkBesideManifests(words, flags);
  let other: Finder | undefined;
  for (const form of FORMS) other ??= await form(words, flags, say);
  const finders = [other, await byManifests(words, flags, say), ...releases].filter((find) => find !== undefined);
  const [only] = finders;
  if (!only || (!other && selects(flags)))
    throw new UsageError('Name a target, such as namespace/shop, configmaps -l app=x, or -f FILE.');
  return async (cluster) => {
    const namespace = flags.namespace ?? cluster.kube.access.defaultNamespace;
    if (finders.length === 1 && releases.length === 0) return only(cluster, namespace);
    return joinTargets(await Promise.all(finders.map((find) => find(cluster, namespace))));
  };
}
