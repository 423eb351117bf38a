import { toLive, type RawObject } from '../../clients/kubernetes/raw.js';
import { listAll } from '../../clients/kubernetes/read.js';
import { unique } from '../../model/collections.js';
import { messageOf } from '../../model/errors.js';
import { findTypes } from '../../model/kubernetes/discovery.js';
import { is, isNamespace, TYPES } from '../../model/kubernetes/kinds.js';
import { refOf, resourceName, type LiveObject, type ResourceType } from '../../model/kubernetes/objects.js';
import { keyOfManifest, keysOfObject, requiredLabels } from '../../model/prune/objects.js';
import type { Desire, Listing, Resource } from '../../model/prune/provider.js';
import { onlyNamespace, type SettingsOf } from '../../model/prune/settings.js';
import { whyNotApplied } from './applied.js';
import type { ReadOnlyProvider } from './plan.js';
import type { ProviderContext } from './providers.js';

export interface OwnedObject extends Resource {
  live: LiveObject;
}

type Settings = SettingsOf<'kubernetes'>;

/** Each source is a group. Only identities leave this function. */
export async function readDesired(
  { discovery, readSource }: Pick<ProviderContext, 'discovery' | 'readSource'>,
  { sources, namespace }: Pick<Settings, 'sources' | 'namespace'>,
): Promise<Desire[]> {
  const desires: Desire[] = [];
  for (const source of unique(sources)) {
    for (const { part, objects } of await readSource(source))
      desires.push({ group: part, keys: unique(objects.map((one) => keyOfManifest(one, discovery, namespace))) });
  }
  return desires;
}

type Listed = RawObject & { spec?: { claimRef?: { namespace?: string } } };

/** Some cluster-scoped objects are one namespace's all the same. Deleting an OpenShift Project deletes its Namespace. */
function whyOutside(type: ResourceType, { metadata, spec }: Listed, namespace: string | undefined): string | undefined {
  if (namespace === undefined) return undefined;
  const limit = `the prune is limited to namespace ${namespace}`;
  if (isNamespace({ type }) || resourceName(type) === 'projects.project.openshift.io')
    return metadata.name === namespace ? undefined : limit;
  const claimant = (is({ type }, TYPES.volume) ? spec?.claimRef?.namespace : undefined) ?? namespace;
  return claimant === namespace ? undefined : `its claim is in namespace ${claimant}, and ${limit}`;
}

async function listObjects({ kube, discovery }: ProviderContext, settings: Settings): Promise<Listing<OwnedObject>> {
  const { kinds, selector, fieldManagers } = settings;
  const namespace = onlyNamespace(settings);
  const authorship = { labels: requiredLabels(selector), fieldManagers };
  const listKind = (type: ResourceType): Promise<{ live: LiveObject; why?: string }[]> =>
    listAll(
      kube,
      { type, namespace, labelSelector: selector },
      (raw: Listed) => ({
        live: toLive(type, raw),
        why: whyOutside(type, raw, namespace) ?? whyNotApplied(type, raw, authorship),
      }),
      { full: is({ type }, TYPES.volume) },
    ).catch((error: unknown) => {
      throw new Error(`The list of ${resourceName(type)} could not be read to its end: ${messageOf(error)}`);
    });
  const types = unique(kinds.flatMap((words) => findTypes(discovery, words)));
  const nominated = (await Promise.all(types.map(listKind))).flat();
  return {
    realm: 'this cluster',
    resources: nominated.flatMap(({ live, why }) =>
      why === undefined ? [{ ...refOf(live), keys: keysOfObject(live), live }] : [],
    ),
    ignored: nominated.flatMap(({ live, why }) => (why === undefined ? [] : [{ object: refOf(live), why }])),
  };
}

/** Kubernetes objects have no `delete` here: they are deleted as in any teardown. */
export async function listOwnedObjects(
  context: ProviderContext,
  settings: Settings,
  desired: Desire[] | undefined,
): Promise<ReadOnlyProvider<OwnedObject>> {
  // All groups share one credential, so a list that fails is the whole prune's failure. The sources are read after
  // it, so that an object that is written to a source and then applied can never be listed and not yet desired.
  const listing = await listObjects(context, settings);
  const desires = desired ?? (await readDesired(context, settings));
  return {
    desired: () => Promise.resolve(desires),
    listOwned: () => Promise.resolve(listing),
    inUse: () => Promise.resolve(undefined),
  };
}
