import { existsSync } from 'node:fs';
import { undefinedIfDenied } from '../../../activities/kubernetes/discovery.js';
import { listCrdNames } from '../../../clients/kubernetes/read.js';
import { unique } from '../../../model/collections.js';
import { UsageError } from '../../../model/errors.js';
import { declaredType, unavailableApi, undeclaredKind } from '../../../model/kubernetes/discovery.js';
import {
  apiVersionOf,
  describe,
  groupOf,
  resourceName,
  slotOf,
  type Address,
  type ResourceType,
} from '../../../model/kubernetes/objects.js';
import { isUninstalled, movedType, whyRemoved } from '../../../model/kubernetes/unserved-kinds.js';
import { listSome } from '../../../model/text/text.js';
import { valueAt } from '../../../model/yaml/outline.js';
import type { Search } from '../../input/find-files.js';
import type { Manifest } from '../../input/manifests.js';
import type { Cluster } from '../cluster.js';
import { selects, type TargetFlags, type TargetForm } from './form.js';
import { addressOf, checkName, checkNamespace, findNamed } from './names.js';

/** Without a `type`, no object of the kind can exist. */
interface ManifestKind {
  type?: ResourceType;
  warning?: string;
}

/** Says what the kind of each of `manifests` is in this cluster. Throws for one that may be misspelt, or hidden. */
function createKindResolver(
  cluster: Cluster,
  manifests: readonly Manifest[],
): (manifest: Manifest) => Promise<ManifestKind> {
  const { discovery } = cluster;
  const ownCrds = new Map(
    manifests
      .filter(({ kind }) => kind.toLowerCase() === 'customresourcedefinition')
      .map(({ body, name }) => [
        [valueAt(body, ['spec', 'group']), valueAt(body, ['spec', 'names', 'kind'])].join('/').toLowerCase(),
        name,
      ]),
  );
  let crds: Promise<string[] | undefined> | undefined;

  async function resolve({ apiVersion, kind, where }: Manifest): Promise<ManifestKind> {
    const type = declaredType(discovery, apiVersion, kind);
    if (type) return { type };
    const moved = movedType(discovery, apiVersion, kind);
    if (moved) return { type: moved, warning: `${kind} in ${apiVersion} is read as ${apiVersionOf(moved)}.` };
    const group = groupOf(apiVersion).toLowerCase();
    const unknown = (): UsageError => undeclaredKind(discovery, apiVersion, kind, where);
    if (unavailableApi(discovery, group) !== undefined) throw unknown();
    const removed = whyRemoved(apiVersion, kind);
    if (removed) return { warning: `${removed}, so its objects count as gone.` };

    const ownCrd = ownCrds.get(`${group}/${kind.toLowerCase()}`);
    if (ownCrd === undefined && !isUninstalled(discovery, apiVersion, kind)) throw unknown();
    const installed = await (crds ??= listCrdNames(cluster.kube).catch(undefinedIfDenied));
    // A CRD that serves no version still has its instances.
    const silent = installed?.find((name) =>
      ownCrd === undefined ? name.slice(name.indexOf('.') + 1) === group : name === ownCrd,
    );
    if (silent !== undefined && discovery.types.some((served) => resourceName(served.type) === silent)) throw unknown();
    if (silent !== undefined) {
      throw new UsageError(
        `${where}: The CRD ${silent} is installed but serves no version, so objects of kind ${kind} may still exist.`,
      );
    }
    // The input's own CRD is a target too, and is reported if it is missing or cannot be read.
    if (ownCrd !== undefined) return {};
    if (installed) return { warning: `Nothing of ${group} is installed, so objects of kind ${kind} count as gone.` };
    throw new UsageError(
      `${unknown().message} You may not list CRDs, which would show whether it has been uninstalled.`,
    );
  }

  const known = new Map<string, Promise<ManifestKind>>();
  return (manifest) => {
    const key = `${manifest.apiVersion}/${manifest.kind}`;
    const resolved = known.get(key) ?? resolve(manifest);
    known.set(key, resolved);
    return resolved;
  };
}

/** As in kubectl, only -R reaches into subdirectories: reading more would delete more. */
export function searchOf({ recursive }: TargetFlags, say: (line: string) => void): Search {
  const passOver = (directory: string): void => {
    say(`warning: The subdirectory ${directory} is not read. -R reads subdirectories.`);
  };
  return recursive ? {} : { passOver };
}

export function checkBesideManifests(words: readonly string[], flags: TargetFlags): void {
  if (!flags.filename && flags.kustomize === undefined) return;
  // kubectl's -l would narrow the manifests, so ignoring it would delete more than was meant.
  if (words.length === 0 && (selects(flags) || flags.allNamespaces))
    throw new UsageError(
      'Selectors, --all and -A do not narrow -f or -k. They need kinds of their own, as in: -f FILE configmaps -l app=x',
    );
  // `-f deploy/*.yaml` leaves its other files as words, which would pass for Deployments that are gone.
  const file = words.find((word) => /\.(ya?ml|json)$|\//i.test(word) && existsSync(word));
  if (file !== undefined)
    throw new UsageError(`"${file}" is a path, and would be read as a target. Give each file its own -f.`);
}

/** -f and -k: the objects that manifests name. */
export const byManifests: TargetForm = async (_words, flags, say) => {
  const { filename = [], kustomize } = flags;
  if (!flags.filename && kustomize === undefined) return undefined;
  const { readManifests } = await import('../../input/manifests.js');
  const manifests = await readManifests(filename, searchOf(flags, say), kustomize);
  const sources = [...filename, ...(kustomize === undefined ? [] : [kustomize])];
  for (const { name, namespace, where } of manifests) {
    checkName(name, `${where}: metadata.name`);
    checkNamespace(namespace, where);
  }
  return async (cluster, namespace) => {
    const kindOf = createKindResolver(cluster, manifests);
    const addresses: Address[] = [];
    const absent: string[] = [];
    const warnings = new Set<string>();
    const uids = new Map<string, unknown>();
    for (const manifest of manifests) {
      const { name, where } = manifest;
      const { type, warning } = await kindOf(manifest);
      if (warning) warnings.add(warning);
      if (!type) {
        absent.push(`${manifest.kind} ${name}`);
        continue;
      }
      if (type.namespaced && flags.namespace !== undefined && (manifest.namespace ?? namespace) !== namespace) {
        throw new UsageError(
          `${where}: the object is in namespace ${manifest.namespace ?? ''}, but --namespace is ${flags.namespace}.`,
        );
      }
      const address = addressOf(type, name, manifest.namespace ?? namespace);
      addresses.push(address);
      uids.set(slotOf(address), valueAt(manifest.body, ['metadata', 'uid']));
    }
    const identity = unique(
      manifests.map((one) => [groupOf(one.apiVersion), one.kind, one.namespace ?? namespace, one.name].join('/')),
    ).sort();
    const label = sources.map((source) => (source === '-' ? 'standard input' : source)).join(', ');
    const targets = await findNamed(cluster, addresses, label, identity);
    const others = targets.found
      .filter((object) => (uids.get(slotOf(object)) ?? object.uid) !== object.uid)
      .map(describe);
    if (others[0])
      warnings.add(
        `The manifests give another metadata.uid for ${listSome(others, 5)}. What goes is the object that has the name now.`,
      );
    return { ...targets, absent, single: identity.length === 1 ? targets.single : undefined, warnings: [...warnings] };
  };
};
