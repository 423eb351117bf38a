import { reachable } from '../collections.js';
import { hasThirdPartyFinalizer } from '../kubernetes/finalizers.js';
import { grantsAccess, is, isCustom, isExtension, isNamespace, isWorkload, TYPES } from '../kubernetes/kinds.js';
import { WAVE } from '../kubernetes/markers.js';
import { resourceName, type LiveObject } from '../kubernetes/objects.js';
import type { ClusterSnapshot } from '../kubernetes/snapshot.js';
import { parseWave, WAVES } from './waves.js';

/** Installers that do not always own what they install. */
const INSTALLERS = /^\w+\.(operators\.coreos\.com|olm\.operatorframework\.io|pkg\.crossplane\.io|helm\.cattle\.io)$/;
const FLUX_RELEASE = 'helmreleases.helm.toolkit.fluxcd.io';
const PROVIDER_CONFIG = /(Provider|Cloud)Config(uration)?$|^(Cluster)?(SecretStore|Issuer)$|Identity$|Credentials?$/;
const OPERATOR_NAME = /operator|controller/;

export function annotatedWave(object: LiveObject): number | undefined {
  const value = object.annotations[WAVE];
  return value === undefined || isNamespace(object) ? undefined : parseWave(value);
}

export function needsController(object: LiveObject): boolean {
  const provisioned = object.traits?.loadBalancer ?? resourceName(object.type) === 'ingresses.networking.k8s.io';
  return provisioned || isCustom(object) || hasThirdPartyFinalizer(object);
}

function customWave(object: LiveObject, snapshot: ClusterSnapshot, operators: ReadonlySet<string>): number {
  const resource = resourceName(object.type);
  const made = [...reachable(snapshot.ownedBy(object.uid), ({ uid }) => snapshot.ownedBy(uid))];
  const workloads = made.filter(isWorkload);
  const makesOperator = workloads.some(({ uid, name }) => operators.has(uid) || OPERATOR_NAME.test(name));
  if (makesOperator || INSTALLERS.test(resource) || resource === FLUX_RELEASE) return WAVES.operators;
  if (PROVIDER_CONFIG.test(object.type.kind)) return WAVES.providers;
  if (workloads.length > 0 || made.some(isNamespace)) return WAVES.hosts;
  return made.some((dependant) => is(dependant, TYPES.secret)) ? WAVES.suppliers : WAVES.resources;
}

function ownWave(object: LiveObject, snapshot: ClusterSnapshot, operators: ReadonlySet<string>): number {
  if (isNamespace(object)) return WAVES.namespace;
  if (isCustom(object)) return customWave(object, snapshot, operators);
  if (isExtension(object)) return WAVES.extensions;
  if (is(object, TYPES.volume) || object.type.group === 'storage.k8s.io') return WAVES.volumes;
  // A mounted claim cannot go before its pods, whoever else holds it.
  if (is(object, TYPES.claim) && (object.traits?.mounted ?? true)) return WAVES.claims;
  if (isWorkload(object)) {
    if (!hasThirdPartyFinalizer(object)) return WAVES.workloads;
    return [object, ...ancestorsOf(object, snapshot)].some(({ uid }) => operators.has(uid))
      ? WAVES.operators
      : WAVES.hosts;
  }
  if (!needsController(object)) return WAVES.configuration;
  return is(object, TYPES.secret) || grantsAccess(object) ? WAVES.providers : WAVES.resources;
}

export function ancestorsOf(object: LiveObject, snapshot: ClusterSnapshot): Set<LiveObject> {
  return reachable(snapshot.ownersOf(object), (owner) => snapshot.ownersOf(owner));
}

/** The wave of each object, by UID. `operators` are the workloads known to act on other objects in the plan. */
export function assignWaves(
  objects: readonly LiveObject[],
  snapshot: ClusterSnapshot,
  operators: ReadonlySet<string> = new Set(),
): Map<string, number> {
  const waves = new Map(objects.map((one) => [one.uid, annotatedWave(one) ?? ownWave(one, snapshot, operators)]));
  const waveOf = ({ uid }: LiveObject): number => waves.get(uid) ?? -Infinity;
  const isMovable = (object: LiveObject): boolean => annotatedWave(object) === undefined && !isNamespace(object);
  const links = objects.flatMap((dependant) =>
    snapshot
      .ownersOf(dependant)
      .filter((owner) => waves.has(owner.uid) && !isNamespace(owner))
      .map((owner) => ({ owner, dependant })),
  );
  const alignWhere = (move: (link: (typeof links)[number]) => [LiveObject, LiveObject] | false): void => {
    for (let moved = true; moved;) {
      moved = false;
      for (const link of links) {
        const [mover, anchor] = (waveOf(link.owner) > waveOf(link.dependant) && move(link)) || [];
        if (!mover || !anchor || !isMovable(mover)) continue;
        waves.set(mover.uid, waveOf(anchor));
        moved = true;
      }
    }
  };

  // Owners go first. A built-in owner moves up to its dependant, but never ahead of the controllers: an object that
  // needs one goes before such an owner, which would not make it again.
  const mayMoveUp = ({ owner, dependant }: (typeof links)[number]): boolean =>
    !isCustom(owner) && (waveOf(dependant) >= WAVES.workloads || (isWorkload(owner) && isWorkload(dependant)));
  alignWhere((link) => mayMoveUp(link) && [link.owner, link.dependant]);
  alignWhere(
    (link) => (isCustom(link.owner) || !isMovable(link.owner) || mayMoveUp(link)) && [link.dependant, link.owner],
  );

  for (const crd of objects.filter((object) => is(object, TYPES.crd) && isMovable(object))) {
    const last = snapshot.instancesOf(crd).reduce((latest, instance) => Math.max(latest, waveOf(instance)), -Infinity);
    waves.set(crd.uid, Math.max(waveOf(crd), Math.min(last + 1, WAVES.namespace)));
  }
  return waves;
}
