import { createReader, joinReadings, liveQuery, lookUp } from '../../../activities/kubernetes/reader.js';
import { toLive, type RawWithData } from '../../../clients/kubernetes/raw.js';
import { compareText, unique, uniqueBy } from '../../../model/collections.js';
import { UsageError } from '../../../model/errors.js';
import {
  crdsOf,
  decodeRecord,
  hookManifestOf,
  manifestsIn,
  type HelmManifest,
  type HelmRecord,
} from '../../../model/helm/record.js';
import {
  releaseKey,
  releaseOwning,
  releaseStoredIn,
  type Hook,
  type ReleaseName,
} from '../../../model/helm/release.js';
import { remnantOf } from '../../../model/impact/remnants.js';
import { declaredType, unavailableApi, type Discovery } from '../../../model/kubernetes/discovery.js';
import type { ReadFailure } from '../../../model/kubernetes/failures.js';
import { isNamespace, TYPES } from '../../../model/kubernetes/kinds.js';
import { HELM_POLICY } from '../../../model/kubernetes/markers.js';
import { describe, groupOf, pin, slotOf, type Address, type LiveObject } from '../../../model/kubernetes/objects.js';
import { movedType } from '../../../model/kubernetes/unserved-kinds.js';
import { listSome } from '../../../model/text/text.js';
import { valueAt } from '../../../model/yaml/outline.js';
import type { Cluster } from '../cluster.js';
import { summarise, type Finder, type TargetFlags, type Targets } from './form.js';
import { addressOf, checkNamespace } from './names.js';

interface Revision {
  object: LiveObject;
  record: HelmRecord;
}

/** Newest first. Helm keeps them in Secrets or, with HELM_DRIVER=configmap, in ConfigMaps. */
export async function readRevisions(
  { kube }: Cluster,
  { namespace, name }: ReleaseName,
): Promise<{ revisions: Revision[]; readFailures: ReadFailure[] }> {
  const reader = createReader(kube);
  const lists = [TYPES.secret, TYPES.configMap].map((type) => {
    const keep = (raw: RawWithData): [LiveObject, string?] => [toLive(type, raw), raw.data?.release];
    return reader.list({ type, full: true, labelSelector: `owner=helm,name=${name}`, keep }, [namespace]);
  });
  const { items, readFailures } = joinReadings(await Promise.all(lists));
  const revisions = items
    .filter(([object]) => releaseStoredIn(object))
    .map(([object, stored]) => ({
      object,
      record: decodeRecord(stored, object.type === TYPES.secret, describe(object)),
    }));
  return { revisions: revisions.sort((a, b) => b.record.version - a.record.version), readFailures };
}

function locate(discovery: Discovery, { apiVersion, kind, metadata }: HelmManifest, home: string): Address | undefined {
  const type = declaredType(discovery, apiVersion, kind) ?? movedType(discovery, apiVersion, kind);
  return type && addressOf(type, metadata.name, metadata.namespace || home);
}

/** The delete hooks that Helm would still run, in its order, each with its manifest. */
export function hooksOf(
  { discovery }: Cluster,
  release: ReleaseName,
  { object, record }: Revision,
): [Hook, HelmManifest][] {
  // Helm stores `uninstalling` once the first hooks have succeeded.
  const events = (['pre-delete', 'post-delete'] as const).slice(
    ['uninstalling', 'uninstalled'].indexOf(record.info.status) + 1,
  );
  const hooks = record.hooks.flatMap(({ weight, delete_policies: given, ...hook }, index) =>
    events
      .filter((event) => hook.events.includes(event))
      .flatMap((event): [Hook, HelmManifest][] => {
        const manifest = hookManifestOf(record, index, describe(object));
        const address = manifest && locate(discovery, manifest, release.namespace);
        const policies = given.length > 0 ? [...given] : ['before-hook-creation'];
        // The worker deletes such a Job itself, once its result is in the history.
        if (typeof valueAt(manifest, ['spec', 'ttlSecondsAfterFinished']) === 'number') policies.push('hook-succeeded');
        const source = { record: pin(object), digest: record.digest, index };
        return address
          ? [[{ event, release: release.name, object: address, weight, policies, ...source }, manifest]]
          : [];
      }),
  );
  return hooks.sort(([a], [b]) => a.weight - b.weight || compareText(a.object.name, b.object.name));
}

/** A kind that is not served has no objects, unless its API is down or its CRD serves no version. */
function hiddenBy(discovery: Discovery, { apiVersion }: HelmManifest): ReadFailure | undefined {
  const group = groupOf(apiVersion);
  const [api, crd] = [unavailableApi(discovery, group), discovery.unserved?.find((name) => name.endsWith(`.${group}`))];
  const resource = api ?? crd;
  return resource === undefined ? undefined : { why: api ? 'unavailable' : 'unserved', resource, verb: 'list' };
}

/** Why deleting `namespace` would, or might, take another release than `own`. */
async function neighbourIn({ kube }: Cluster, namespace: string, own: string): Promise<string | undefined> {
  const lists = [TYPES.secret, TYPES.configMap].map((type) =>
    createReader(kube).list({ ...liveQuery(type), labelSelector: 'owner=helm' }, [namespace]),
  );
  const { items, readFailures } = joinReadings(await Promise.all(lists));
  const other = items
    .flatMap((record) => releaseStoredIn(record) ?? [])
    .map(releaseKey)
    .find((key) => key !== own);
  if (other) return `holds the release ${other} too`;
  return readFailures[0] && `may hold other releases: its ${readFailures[0].resource} cannot be listed`;
}

async function findRelease(cluster: Cluster, release: ReleaseName, flags: TargetFlags): Promise<Targets> {
  const { discovery } = cluster;
  const key = releaseKey(release);
  const first = addressOf(TYPES.secret, `sh.helm.release.v1.${release.name}`, release.namespace);
  const named = {
    label: `helm-release/${key}`,
    identity: ['helm', key],
    ...summarise([first]),
    kinds: ['helm-release'],
    missing: [],
  };
  const { revisions, readFailures } = await readRevisions(cluster, release);
  const [latest] = revisions;
  if (!latest) {
    const unreadable = readFailures.map((readFailure) => ({ wanted: first, readFailure }));
    const absent = unreadable[0] ? [] : [`the Helm release ${key}`];
    return { ...named, found: [], unreadable, absent, warnings: absent.map((what) => `Not found: ${what}.`) };
  }

  const from = (source: 'templates' | 'crds' | 'hooks') => (manifest: HelmManifest) => ({
    manifest,
    source,
    address: locate(discovery, manifest, release.namespace),
  });
  const located = [
    ...revisions.flatMap(({ object, record }) => manifestsIn(record.manifest, describe(object))).map(from('templates')),
    ...revisions.flatMap(({ object, record }) => crdsOf(record, describe(object))).map(from('crds')),
    ...latest.record.hooks
      .flatMap((_, index) => hookManifestOf(latest.record, index, describe(latest.object)) ?? [])
      .map(from('hooks')),
  ];
  // The newest manifest of an object says whether it is kept.
  const wanted = uniqueBy(
    located.flatMap(({ address, ...rest }) => (address ? [{ ...address, ...rest }] : [])),
    slotOf,
  );
  const { found, unknown } = await lookUp(createReader(cluster.kube), discovery, wanted);
  const bySlot = new Map(found.map((object) => [slotOf(object), object]));
  const targets: Required<Pick<Targets, 'found' | 'remnants'>> = { found: [], remnants: [] };
  const others: string[] = [];
  for (const { manifest, source, ...address } of wanted) {
    const object = bySlot.get(slotOf(address));
    if (!object) continue;
    const owner = releaseOwning(object);
    const isKept = [manifest.metadata, object].some(({ annotations }) => HELM_POLICY in (annotations ?? {}));
    const leave = (why: string): void => void targets.remnants.push(remnantOf(object, why, latest.object.uid));
    const neighbour = isNamespace(object) && (await neighbourIn(cluster, object.name, key));
    if (owner ? releaseKey(owner) !== key : source === 'templates')
      others.push(`${describe(object)} (${owner ? `now of ${releaseKey(owner)}` : 'not marked as its own'})`);
    else if (source === 'hooks') leave(`it is a hook of the Helm release ${key}`);
    else if (source === 'crds' && !flags.includeCrds)
      leave(`it is from the crds/ of the Helm release ${key} (--include-crds adds it)`);
    else if (neighbour) leave(`it belongs to the Helm release ${key}, and ${neighbour}`);
    else if (isKept) leave(`the Helm release ${key} keeps it, by ${HELM_POLICY}`);
    else targets.found.push(object);
  }

  const unserved = located.filter(({ address }) => !address).map(({ manifest }) => manifest);
  const gone = unique(unserved.filter((one) => !hiddenBy(discovery, one)).map(({ kind }) => kind));
  const records = revisions.map(({ object }) => object);
  return {
    ...named,
    found: [...targets.found, ...records],
    remnants: targets.remnants,
    last: records.map(({ uid }) => uid),
    hooks: flags.hooks === false ? [] : hooksOf(cluster, release, latest),
    unreadable: [
      ...unknown.filter(
        (one) => one.wanted.source === 'templates' || (one.wanted.source === 'crds' && flags.includeCrds),
      ),
      ...unserved
        .flatMap((one) => hiddenBy(discovery, one) ?? [])
        .map((readFailure) => ({ wanted: first, readFailure })),
    ],
    warnings: [
      ...(others[0] ? [`The Helm release ${key} no longer owns these, which stay: ${listSome(others, 5)}.`] : []),
      ...(gone[0]
        ? [`The cluster no longer serves ${listSome(gone, 5)}, so those objects of ${key} count as gone.`]
        : []),
    ],
  };
}

/** --helm-release NAME or NAMESPACE/NAME, any number of times. */
export function byHelmReleases(flags: TargetFlags): Finder[] {
  if (!flags.helmRelease && (flags.includeCrds || flags.hooks === false))
    throw new UsageError('--include-crds and --no-hooks need --helm-release.');
  return unique(flags.helmRelease ?? []).map((word) => {
    const [, own, name] = /^(?:([^/]*)\/)?([a-z0-9](?:[-a-z0-9.]{0,51}[a-z0-9])?)$/.exec(word) ?? [];
    if (name === undefined)
      throw new UsageError(`--helm-release "${word}" must be a release's NAME or NAMESPACE/NAME.`);
    checkNamespace(own, `--helm-release "${word}"`);
    if (own === undefined && flags.allNamespaces) throw new UsageError('With -A, write --helm-release NAMESPACE/NAME.');
    return (cluster, namespace) => findRelease(cluster, { namespace: own ?? namespace, name }, flags);
  });
}
