import { reachable, unique } from '../collections.js';
import { compileNameGlob } from '../config/glob.js';
import { hasThirdPartyFinalizer } from '../kubernetes/finalizers.js';
import {
  homeOf,
  is,
  isAutoRecreated,
  isCustom,
  isDefaultAccount,
  isNamespace,
  isSnapshot,
  isWorkload,
  TYPES,
} from '../kubernetes/kinds.js';
import { describe, refOf, resourceName, type LiveObject } from '../kubernetes/objects.js';
import { ancestorsOf, isReclaimed, type ClusterSnapshot } from '../kubernetes/snapshot.js';
import type { Workload } from '../kubernetes/workloads.js';
import { isLoadBalancer } from '../order/defaults.js';
import type { Staying } from './drain.js';
import {
  belongsToPlatform,
  configuresInfrastructure,
  isNodePool,
  isTemporal,
  roleOf,
  WORKER,
} from './infrastructure.js';

export interface Selection {
  targets: LiveObject[];
  /** The node pools among them. */
  last: LiveObject[];
  stays: Staying[];
  /** The workloads that are left running, with the reason for each. */
  running: Map<Workload, string>;
  /** All that would outlive the cluster's destruction, whether or not it may be deleted. */
  leaks: LiveObject[];
  isSpared(object: LiveObject): boolean;
}

/** A Flux or Argo CD object that applies others. */
export function isApplier({ type }: Pick<LiveObject, 'type'>): boolean {
  return /^(application(set)?s\.argoproj|(kustomizations\.kustomize|helmreleases\.helm)\.toolkit\.fluxcd)\.io$/.test(
    resourceName(type),
  );
}

/** No provisioner deletes the disk of a volume that was never bound, and deleting the volume would only hide it. */
function isUnclaimedDisk(object: LiveObject): boolean {
  const { policy, driver } = object.traits?.storage ?? {};
  return is(object, TYPES.volume) && policy === 'Delete' && driver !== undefined && !isReclaimed(object);
}

function mayLeak(object: LiveObject): boolean {
  if (isUnclaimedDisk(object)) return true;
  if (isLoadBalancer(object) || is(object, TYPES.claim) || isSnapshot(object) || isReclaimed(object)) return true;
  if (resourceName(object.type) === 'gateways.gateway.networking.k8s.io' || isNodePool(object)) return true;
  return (
    isCustom(object) && !object.traits?.storage && hasThirdPartyFinalizer(object) && !configuresInfrastructure(object)
  );
}

/** What Kubernetes itself keeps in `default`. */
function isFurniture(object: LiveObject): boolean {
  const isApiServer =
    object.name === 'kubernetes' && /^(services|endpoints|endpointslices\.)/.test(resourceName(object.type));
  return isApiServer || isAutoRecreated(object) || isDefaultAccount(object);
}

/** Says what goes and what stays. `claimsOf` gives the names of the claims that a pod mounts. */
export function selectFromCluster(
  snapshot: ClusterSnapshot,
  workloads: readonly Workload[],
  patterns: readonly string[],
  claimsOf: (pod: LiveObject) => readonly string[],
): Selection {
  const running = new Map(
    workloads.flatMap((one) => {
      const why = roleOf(one);
      return why ? [[one, why] as const] : [];
    }),
  );
  if ([...running.values()].includes(WORKER)) for (const one of workloads.filter(isTemporal)) running.set(one, WORKER);
  const matchers = patterns.map((pattern) => compileNameGlob(pattern));
  const namespaces = snapshot.objects.filter(isNamespace);
  // The worker's database may be any workload beside it.
  const untouched = new Set<string | undefined>([
    ...namespaces.map(({ name }) => name).filter((name) => matchers.some((matches) => matches(name))),
    ...[...running].flatMap(([{ namespace }, why]) => (why === WORKER ? [namespace] : [])),
  ]);
  const hosting = new Set([...running.keys()].map(({ namespace }) => namespace));
  const isStaying = (name: string): boolean => untouched.has(name) || hosting.has(name) || belongsToPlatform(name);

  const programs = [...running.keys()].flatMap(({ uid }) => snapshot.find(uid) ?? []);
  const parts = [...reachable(programs, ({ uid }) => snapshot.ownedBy(uid))];
  const claims = parts.flatMap((pod) => {
    const names = claimsOf(pod);
    return names.length > 0
      ? snapshot.contentsOf(pod.namespace ?? '').filter((one) => is(one, TYPES.claim) && names.includes(one.name))
      : [];
  });
  const needed = [
    ...parts,
    ...claims,
    ...snapshot.objects.filter(isUnclaimedDisk),
    ...snapshot.objects.filter((one) => untouched.has(one.namespace) || (isNamespace(one) && isStaying(one.name))),
  ];
  // A static pod belongs to its node, which may go.
  const owners = (one: LiveObject): LiveObject[] => snapshot.ownersOf(one).filter((owner) => !is(owner, TYPES.node));
  const spared = reachable(needed, (one) => [
    ...owners(one),
    ...snapshot.boundTo(one),
    ...(one.namespace ? [snapshot.namespace(one.namespace) ?? one] : []),
  ]);
  const isSpared = (one: LiveObject): boolean =>
    spared.has(snapshot.find(one.uid) ?? one) || untouched.has(homeOf(one));

  const going = new Set<string | undefined>(
    namespaces.filter((one) => one.name !== 'default' && !spared.has(one)).map(({ name }) => name),
  );
  const leaks = snapshot.objects.filter(
    (one) => mayLeak(one) && (!spared.has(one) || !isCustom(one) || untouched.has(one.namespace)),
  );
  // An owner would make it again. A bound volume follows its claim.
  const tops = leaks
    .filter((one) => !going.has(one.namespace) && !spared.has(one) && !snapshot.find(snapshot.holderUidOf(one) ?? ''))
    .flatMap((one) => [
      one,
      ...[...ancestorsOf(one, snapshot)].filter(
        (owner) => isCustom(owner) || isWorkload(owner) || isLoadBalancer(owner),
      ),
    ]);
  const inDefault = isStaying('default')
    ? []
    : snapshot
        .contentsOf('default')
        .filter(
          (one) => !isFurniture(one) && one.owners.length === 0 && !one.labels['endpoints.kubernetes.io/managed-by'],
        );
  const targets = unique([
    ...namespaces.filter(({ name }) => going.has(name)),
    ...inDefault,
    ...tops,
    ...snapshot.objects.filter(isApplier),
  ]).filter((one) => !spared.has(one) && !(one.namespace === undefined && configuresInfrastructure(one)));

  const whyStaying = (name: string): string => {
    const hosted = programs.filter(({ namespace }) => namespace === name);
    if (untouched.has(name)) return 'it is spared, with all that is in it';
    if (name === 'default' && hosted.length === 0) return 'it is built in, and keeps the Service kubernetes';
    return belongsToPlatform(name)
      ? 'it is built in'
      : `it holds ${hosted[0] ? describe(hosted[0]) : 'the owner of something that stays'}`;
  };
  const stays = [
    ...namespaces
      .filter(({ name }) => !going.has(name))
      .map((one) => ({ object: refOf(one), why: whyStaying(one.name) })),
    ...[...running].map(([one, why]) => ({ object: refOf(one), why })),
  ];
  return { targets, last: targets.filter(isNodePool), stays, running, leaks, isSpared };
}
