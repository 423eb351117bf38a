import { reachable } from '../collections.js';
import { hasThirdPartyFinalizer } from '../kubernetes/finalizers.js';
import {
  grantsAccess,
  is,
  isCustom,
  isExtension,
  isNamespace,
  isWorkload,
  projectOf,
  TYPES,
} from '../kubernetes/kinds.js';
import { isCopy } from '../kubernetes/copies.js';
import { resourceName, type LiveObject } from '../kubernetes/objects.js';
import type { WaveName } from '../plan/waves.js';
import { isCertain, isNeed, type Edge } from './edge.js';
import type { Cluster } from './facts.js';

/** What an object is, and so the wave in which it goes where nothing more is known. `copies` go with their namespace. */
export type Classes = ReadonlyMap<LiveObject, WaveName | 'copies'>;

/** Installers that do not always own what they install. */
const INSTALLERS =
  /^\w+\.(operators\.coreos\.com|olm\.operatorframework\.io|pkg\.crossplane\.io|helm\.(cattle|toolkit\.fluxcd)\.io)$/;
const PROVIDER_CONFIG = /(Provider|Cloud)Config(uration)?$|^(Cluster)?(SecretStore|Issuer)$|Identity$|Credentials?$/;
const SUPPLIER = /(Secret|Certificate)$/;
export const OPERATOR_NAME = /operator|controller/;

export function isProviderConfig(object: LiveObject): boolean {
  return isCustom(object) && PROVIDER_CONFIG.test(object.type.kind);
}

/** Such as KubeVirt in kubevirt.io. */
export function isNamedLikeProject({ type }: LiveObject): boolean {
  return projectOf(type).startsWith(`${type.kind.toLowerCase()}.`) && !type.group.endsWith('k8s.io');
}

export function isNetworkPolicy({ type }: LiveObject): boolean {
  return type.kind.endsWith('NetworkPolicy');
}

export function isLoadBalancer(object: LiveObject): boolean {
  return object.traits?.loadBalancer ?? resourceName(object.type) === 'ingresses.networking.k8s.io';
}

export function needsController(object: LiveObject): boolean {
  return isLoadBalancer(object) || (isCustom(object) && !isNetworkPolicy(object)) || hasThirdPartyFinalizer(object);
}

/** `operators` are the workloads that are known to act on other objects of the plan. */
export function classify(cluster: Cluster, operators: readonly LiveObject[], edges: readonly Edge[]): Classes {
  const { planned, snapshot, facts, isPlanned, discovery } = cluster;
  const withOwners = (objects: LiveObject[]): Set<LiveObject> => reachable(objects, (one) => snapshot.ownersOf(one));
  const workloads = planned.filter(isWorkload);
  const hosts = withOwners([...workloads, ...planned.filter(isNamespace)]);
  const installers = withOwners([...operators, ...workloads.filter(({ name }) => OPERATOR_NAME.test(name))]);
  const operating = reachable(operators, ({ uid }) => snapshot.ownedBy(uid));
  const needed = new Set(edges.filter(isCertain).flatMap(({ to }) => to));
  const needing = new Set(edges.filter((edge) => isNeed(edge) && edge.to.some(isPlanned)).flatMap(({ from }) => from));
  const leading = new Set(edges.filter(({ made }) => made).flatMap(({ to }) => to));

  function customClass(object: LiveObject): WaveName {
    const owner = snapshot.ownersOf(object).find((one) => isPlanned(one) && !isCustom(one) && !isNamespace(one));
    if (owner && leading.has(object) && object.finalizers.length === 0) return builtInClass(owner);
    if (installers.has(object) || INSTALLERS.test(resourceName(object.type))) return 'operators';
    if (isProviderConfig(object)) return 'providers';
    if (hosts.has(object) || isNamedLikeProject(object)) return 'hosts';
    const ownsSecret = snapshot.ownedBy(object.uid).some((one) => is(one, TYPES.secret));
    return ownsSecret && SUPPLIER.test(object.type.kind) ? 'suppliers' : 'resources';
  }

  function builtInClass(object: LiveObject): WaveName {
    const isHeld = hasThirdPartyFinalizer(object);
    if (isNamespace(object)) return 'namespace';
    if (isExtension(object)) return 'extensions';
    if (is(object, TYPES.volume) || object.type.group === 'storage.k8s.io') return 'volumes';
    // A mounted claim cannot go before its pods, whoever else holds it.
    if (is(object, TYPES.claim) && (!isHeld || needed.has(object) || !facts.complete)) return 'claims';
    if (isWorkload(object)) return !isHeld ? 'workloads' : operating.has(object) ? 'operators' : 'hosts';
    if (!needsController(object)) return 'configuration';
    return is(object, TYPES.secret) || grantsAccess(object) ? 'providers' : 'resources';
  }

  function isIdleCopy(object: LiveObject): boolean {
    const home = snapshot.namespace(object.namespace);
    if (!home || !isPlanned(home) || hosts.has(object) || !isCopy(object, discovery)) return false;
    return !snapshot.ownersOf(object).some(isPlanned) && !(hasThirdPartyFinalizer(object) && needing.has(object));
  }

  const classOf = (object: LiveObject): WaveName =>
    isCustom(object) && needsController(object) ? customClass(object) : builtInClass(object);
  return new Map(planned.map((object) => [object, isIdleCopy(object) ? 'copies' : classOf(object)]));
}
