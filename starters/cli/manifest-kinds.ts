import { listAll } from '../../clients/kubernetes/reading.js';
import { declaredType, unavailableApi, undeclaredKind } from '../../model/catalog.js';
import { UsageError } from '../../model/errors.js';
import { isAccessDenied } from '../../model/failures.js';
import { TYPES } from '../../model/kinds.js';
import { apiVersionOf, groupOf, resourceName, type ResourceType } from '../../model/objects.js';
import { isUninstalled, movedType, whyRemoved } from '../../model/unserved-kinds.js';
import { valueAt } from '../../model/yaml/outline.js';
import type { Manifest } from '../input/manifests.js';
import type { Cluster } from './cluster.js';

/** Without a `type`, no object of the kind can exist. */
export interface ManifestKind {
  type?: ResourceType;
  warning?: string;
}

/** The names of the CRDs, or undefined for a caller who may not list them. */
function listCrds({ kube }: Cluster): Promise<string[] | undefined> {
  return listAll(kube, { type: TYPES.crd }, ({ metadata }) => metadata.name).catch((error: unknown) => {
    if (isAccessDenied(error)) return undefined;
    throw error;
  });
}

/** Says what the kind of each of `manifests` is in this cluster. Throws for one that may be misspelt, or hidden. */
export function createKindResolver(
  cluster: Cluster,
  manifests: readonly Manifest[],
): (manifest: Manifest) => Promise<ManifestKind> {
  const { catalog } = cluster;
  const ownCrds = new Map(
    manifests
      .filter(({ kind }) => kind.toLowerCase() === 'customresourcedefinition')
      .map(({ body, name }) => [
        [valueAt(body, ['spec', 'group']), valueAt(body, ['spec', 'names', 'kind'])].join('/').toLowerCase(),
        name,
      ]),
  );
  let crds: ReturnType<typeof listCrds> | undefined;

  async function resolve({ apiVersion, kind, where }: Manifest): Promise<ManifestKind> {
    const type = declaredType(catalog, apiVersion, kind);
    if (type) return { type };
    const moved = movedType(catalog, apiVersion, kind);
    if (moved) return { type: moved, warning: `${kind} in ${apiVersion} is read as ${apiVersionOf(moved)}.` };
    const group = groupOf(apiVersion).toLowerCase();
    const unknown = (): UsageError => undeclaredKind(catalog, apiVersion, kind, where);
    if (unavailableApi(catalog, group) !== undefined) throw unknown();
    const removed = whyRemoved(apiVersion, kind);
    if (removed) return { warning: `${removed}, so its objects count as gone.` };

    const ownCrd = ownCrds.get(`${group}/${kind.toLowerCase()}`);
    if (ownCrd === undefined && !isUninstalled(catalog, apiVersion, kind)) throw unknown();
    const installed = await (crds ??= listCrds(cluster));
    // A CRD that serves no version still has its instances.
    const silent = installed?.find((name) =>
      ownCrd === undefined ? name.slice(name.indexOf('.') + 1) === group : name === ownCrd,
    );
    if (silent !== undefined && catalog.types.some((served) => resourceName(served.type) === silent)) throw unknown();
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
