import type { RawObject } from '../../clients/kubernetes/raw.js';
import { groupBy, unique, uniqueBy } from '../../model/collections.js';
import { destroyCommand, isKept } from '../../model/impact/kept-volumes.js';
import { teardownOf } from '../../model/diagnosis/remedies.js';
import { releaseKey, releaseOwning, releaseStoredIn } from '../../model/helm/release.js';
import { storedTypes } from '../../model/kubernetes/discovery.js';
import { isProtective } from '../../model/kubernetes/finalizers.js';
import { is, isCustom, isWorkload, TYPES } from '../../model/kubernetes/kinds.js';
import { keepMarkerOf } from '../../model/kubernetes/markers.js';
import {
  isTerminating,
  refOf,
  resourceName,
  type LiveObject,
  type ObjectRef,
  type ResourceType,
  type ServiceRef,
} from '../../model/kubernetes/objects.js';
import type { ClusterSnapshot } from '../../model/kubernetes/snapshot.js';
import { accountKey } from '../../model/kubernetes/workloads.js';
import { MINUTE } from '../../model/text/duration.js';
import { listSome } from '../../model/text/text.js';
import { valueAt } from '../../model/yaml/outline.js';
import { readRights } from '../kubernetes/controllers.js';
import { describeDisk, isReleased, type RawVolume } from '../kubernetes/diagnosis/disks.js';
import { attributionFor } from '../kubernetes/diagnosis/finalizers.js';
import type { Inspector } from '../kubernetes/diagnosis/inspector.js';
import { joinReadings } from '../kubernetes/reader.js';

/** Something that an earlier deletion left. */
export interface Found {
  reason:
    'released-volume' | 'statefulset-gone' | 'backend-gone' | 'accounts-gone' | 'controller-gone' | 'release-gone';
  object: ObjectRef;
  evidence: string[];
  /** The words of the command that removes it. */
  remove: string[];
}

interface Search {
  inspector: Inspector;
  snapshot: ClusterSnapshot;
  /** Whether these kinds were all read. Nothing is called gone otherwise. */
  knows: (...types: ResourceType[]) => boolean;
}

function found(reason: Found['reason'], object: LiveObject, evidence: string[], ...flags: string[]): Found {
  const { words } = teardownOf([object], '', ...flags, ...(keepMarkerOf(object) ? ['--override-keep-markers'] : []));
  return { reason, object: refOf(object), evidence, remove: words };
}

async function releasedVolumes({ inspector, snapshot }: Search): Promise<Found[]> {
  const { items } = await inspector.list<RawVolume>({ type: TYPES.volume });
  return items.flatMap((raw) => {
    const [volume, phase = ''] = [snapshot.find(raw.metadata.uid), raw.status?.phase];
    const { policy, size = '', boundTo } = volume?.traits?.storage ?? {};
    const since = Date.parse(String(valueAt(raw, ['status', 'lastPhaseTransitionTime'])));
    const isBeingReclaimed = policy !== 'Retain' && inspector.now - since < MINUTE;
    if (!volume || !isReleased(raw) || isBeingReclaimed) return [];
    const outlook = isKept(volume)
      ? '--keep-data has kept it. The command has its provisioner destroy the data for good'
      : policy === 'Retain'
        ? 'Its policy is Retain, so removing it leaves the disk'
        : 'Its provisioner has not deleted it. The command waits for that, and says why';
    const leftover = found('released-volume', volume, [
      `It is ${phase}, since its claim ${boundTo ? accountKey(boundTo) : ''} is gone`,
      `It stands for ${describeDisk(raw)}, ${size}`,
      outlook,
    ]);
    return isKept(volume) ? { ...leftover, remove: destroyCommand(volume) } : leftover;
  });
}

/** A StatefulSet names a claim TEMPLATE-SET-ORDINAL, gives it its selector's labels, and leaves no other trace. */
async function orphanedClaims({ inspector, snapshot, knows }: Search): Promise<Found[]> {
  const types = storedTypes(inspector.discovery).filter((type) => isWorkload({ type }) && type.kind !== 'ReplicaSet');
  const claims = snapshot.objects.filter(
    (one) => is(one, TYPES.claim) && one.owners.length === 0 && /^.+-.+-\d+$/.test(one.name),
  );
  if (!knows(...types) || claims.length === 0) return [];
  const namespaces = unique(claims.map(({ namespace = '' }) => namespace));
  // Besides StatefulSets, any pod or template may mount such a claim, even at no replicas.
  const keep = (raw: RawObject): string[] => {
    const { name, namespace } = raw.metadata;
    const templates = (valueAt(raw, ['spec', 'volumeClaimTemplates']) ?? []) as RawObject[];
    const mounted = Array.from(
      JSON.stringify(valueAt(raw, ['spec'])).matchAll(/"claimName":"([^"]+)"/g),
      ([, claim = '']) => claim,
    );
    return [...mounted, ...templates.map(({ metadata }) => `${metadata.name}-${name}-`)].map((one) =>
      accountKey({ namespace, name: one }),
    );
  };
  const { items, readFailures } = joinReadings(
    await Promise.all(types.map((type) => inspector.reader.list({ type, full: true, keep }, namespaces))),
  );
  const used = new Set(items.flat());
  const idle = claims.filter(
    (one) => readFailures.length === 0 && !used.has(accountKey(one)) && !used.has(accountKey(one).replace(/\d+$/, '')),
  );
  const parts = idle.map(async (claim) => {
    const writers = (await inspector.bodyOf(claim))?.metadata.managedFields ?? [];
    const wasMade = writers.some(
      (one) => one.manager === 'kube-controller-manager' && valueAt(one.fieldsV1, ['f:spec', 'f:accessModes']),
    );
    const isLabelled =
      !releaseOwning(claim) &&
      Object.values(claim.labels).some((value) => value !== '' && claim.name.includes(`-${value}-`));
    const origin = wasMade
      ? 'The StatefulSet controller made it'
      : 'Its name and labels are those that a StatefulSet gives';
    return wasMade || isLabelled
      ? found('statefulset-gone', claim, [
          origin,
          'No StatefulSet fits its name, and nothing mounts it',
          'Removing it may destroy its data',
        ])
      : [];
  });
  return (await Promise.all(parts)).flat();
}

function deadExtensions({ snapshot, knows }: Search): Found[] {
  function whyDead({ namespace, name }: ServiceRef): string[] {
    const contents = snapshot.contentsOf(namespace);
    const service = contents.find((one) => is(one, TYPES.service) && one.name === name);
    const selector = Object.entries(service?.traits?.selector ?? {});
    const isServed = contents.some(
      (one) => is(one, TYPES.pod) && selector.every(([key, value]) => one.labels[key] === value),
    );
    if (!service) return [`Its Service ${namespace}/${name} does not exist`];
    return selector.length === 0 || isServed ? [] : [`No pod matches its Service ${namespace}/${name}`];
  }
  return (knows(TYPES.service, TYPES.pod) ? snapshot.objects : []).flatMap((object) => {
    const reasons = (object.traits?.backends ?? []).map(whyDead);
    return reasons.length > 0 && reasons.every(({ length }) => length > 0)
      ? found('backend-gone', object, unique(reasons.flat()))
      : [];
  });
}

async function idleBindings({ inspector, snapshot, knows }: Search): Promise<Found[]> {
  const { bindings } = knows(TYPES.serviceAccount) ? await readRights(inspector.reader, [], true) : { bindings: [] };
  const accounts = new Set(snapshot.objects.filter((one) => is(one, TYPES.serviceAccount)).map(accountKey));
  return [...groupBy(bindings, ({ binding }) => binding.uid)].flatMap(([uid, subjects]) => {
    const binding = snapshot.find(uid);
    const gone = subjects.map(({ account }) => accountKey(account)).filter((key) => !accounts.has(key));
    // A platform binds accounts that it creates only when it needs them.
    const isPlatforms =
      !binding ||
      /^(system|eks|kubeadm):/.test(binding.name) ||
      'kubernetes.io/bootstrapping' in binding.labels ||
      'addonmanager.kubernetes.io/mode' in binding.labels;
    if (isPlatforms || gone.length < subjects[0].subjectCount) return [];
    return found('accounts-gone', binding, [
      `It binds only ServiceAccounts that do not exist: ${listSome(gone, 3)}`,
      `A new one of such a name would get the rights of ${subjects[0].role.name}`,
    ]);
  });
}

/** A provider runs the controllers of these in its own control plane, where they leave no trace. */
const HOSTED = /(gke\.io|cloud\.google\.com|eks\.amazonaws\.com|(vpcresources|networking)\.k8s\.aws|azure\.com)$/;

async function abandonedResources({ inspector, snapshot }: Search): Promise<Found[]> {
  const parts = snapshot.objects.filter(isCustom).map(async (object) => {
    const finalizers = object.finalizers.filter((one) => !isProtective(one));
    const attributions = await Promise.all(finalizers.map((one) => attributionFor(inspector, object, one)));
    const isHosted = HOSTED.test(object.type.group);
    const verdicts = attributions.map(({ guess, isTraceless }) => guess.state === 'gone' || (isTraceless && !isHosted));
    const [lost, first] = [finalizers.filter((_, index) => verdicts[index]), attributions[verdicts.indexOf(true)]];
    const evidence = [
      `No controller was found for ${lost.join(', ')}`,
      ...(first?.evidence ?? []),
      'Releasing it skips its cleanup, which may leak',
    ];
    return first
      ? found(
          'controller-gone',
          object,
          evidence,
          ...lost.flatMap((one) => ['--release-finalizer', one]),
          '--stuck-after',
          '10s',
        )
      : [];
  });
  return (await Promise.all(parts)).flat();
}

function releaseless({ snapshot, knows }: Search): Found[] {
  const records = snapshot.objects.flatMap((object) => releaseStoredIn(object) ?? []);
  const [keys, names] = [new Set(records.map(releaseKey)), new Set(records.map(({ name }) => name))];
  return (knows(TYPES.secret, TYPES.configMap) ? snapshot.objects : []).flatMap((object) => {
    const release = object.owners.length === 0 ? releaseOwning(object) : undefined;
    // Flux may store a release in another namespace than its own.
    const isStored =
      release &&
      (keys.has(releaseKey(release)) || ('helm.toolkit.fluxcd.io/name' in object.labels && names.has(release.name)));
    return release && !isStored
      ? found('release-gone', object, [
          `It belongs to the Helm release ${releaseKey(release)}, of which no Secret or ConfigMap holds a record`,
        ])
      : [];
  });
}

/** The first that finds an object says why it is left. */
const SEARCHES = [releasedVolumes, orphanedClaims, deadExtensions, idleBindings, abandonedResources, releaseless];

export async function findLeftovers(inspector: Inspector, snapshot: ClusterSnapshot): Promise<Found[]> {
  const knows: Search['knows'] = (...types) =>
    !snapshot.readFailures.some(({ resource }) => types.map(resourceName).includes(resource));
  const all = (await Promise.all(SEARCHES.map(async (search) => search({ inspector, snapshot, knows })))).flat();
  // What is on its way out by itself is not left.
  const isGoing = ({ reason, object }: Found): boolean => {
    const live = snapshot.find(object.uid);
    const home = snapshot.namespace(object.namespace);
    return (
      !['controller-gone', 'released-volume'].includes(reason) && [live, home].some((one) => one && isTerminating(one))
    );
  };
  return uniqueBy(
    all.filter((one) => !isGoing(one)),
    ({ object }) => object.uid,
  );
}
