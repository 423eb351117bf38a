import { UsageError } from '../../../model/errors.js';
import type { Cluster } from '../cluster.js';
import type { TargetFlags, TargetForm, Targets } from './form.js';
import { byManifests } from './manifests.js';
import { byNames, checkNamespace } from './names.js';
import { bySelector } from './selector.js';

/** The first that recognises the input reads it. Names come last, since any words can be names. */
const FORMS: TargetForm[] = [byManifests, bySelector, byNames];

/** Reads targets as kubectl writes them. It needs no cluster, and returns the function that finds them in one. */
export async function parseTargets(
  words: readonly string[],
  flags: TargetFlags,
  say: (line: string) => void = () => undefined,
): Promise<(cluster: Cluster) => Promise<Targets>> {
  checkNamespace(flags.namespace, '--namespace');
  for (const form of FORMS) {
    const find = await form(words, flags, say);
    if (find) return (cluster) => find(cluster, flags.namespace ?? cluster.kube.access.defaultNamespace);
  }
  throw new UsageError('Name a target, such as namespace/shop, configmaps -l app=x, or -f FILE.');
}
