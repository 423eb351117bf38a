import { groupBy } from '../collections.js';
import type { ReadFailure } from '../kubernetes/failures.js';
import { is, isCustom, TYPES } from '../kubernetes/kinds.js';
import { describe, resourceName, type LiveObject, type ResourceType } from '../kubernetes/objects.js';
import { covers, mentionsAny, type Grant, type Workload } from '../kubernetes/workloads.js';
import { OPERATOR_NAME } from '../order/defaults.js';
import type { OrderRules } from '../order/facts.js';
import { listSome } from '../text/text.js';
import { isConfigured, mayStrand, type Operator } from './operators.js';

/** A planned object that a controller needs, where nobody could look whether that controller still has work. */
export interface BlindSpot {
  needed: LiveObject;
  message: string;
}

interface Search {
  types: readonly ResourceType[];
  /** The namespaces that were read one by one, where the cluster could not be. */
  namespaces: readonly string[];
  readFailures: readonly ReadFailure[];
}

const looksLikeController = ({ aliases }: Workload): boolean => aliases.some((alias) => OPERATOR_NAME.test(alias));

/** An application that merely shares the ServiceAccount of a controller which stays. */
function isBystander({ workload, lossOf }: Operator, operators: readonly Operator[]): boolean {
  const sharing = operators.filter(
    ({ workload: other }) => other.namespace === workload.namespace && other.serviceAccount === workload.serviceAccount,
  );
  const isServed = sharing.some((other) => looksLikeController(other.workload) && !other.lossOf([]));
  return isServed && !looksLikeController(workload) && lossOf([])?.uid === workload.uid;
}

/** The controllers that the plan stops, and that may serve objects which could not be listed. */
export function findBlindSpots(
  operators: readonly Operator[],
  { types, namespaces, readFailures }: Search,
  rules: OrderRules['controllers'],
): BlindSpot[] {
  const failures = groupBy(readFailures, ({ resource }) => resource);
  const unlisted = types.filter((type) => failures.has(resourceName(type)));
  const areRightsHidden = failures.has(resourceName(TYPES.clusterRoleBinding));
  const isNamed = (one: Operator): boolean => looksLikeController(one.workload) || isConfigured(one, rules);

  function unseenGrants({ grants }: Operator, type: ResourceType): Grant[] {
    const places = (failures.get(resourceName(type)) ?? []).map(({ namespace }) => namespace);
    const isUnseen = ({ namespace }: Grant): boolean =>
      namespace === undefined
        ? places.includes(undefined)
        : type.namespaced && places.includes(namespaces.includes(namespace) ? namespace : undefined);
    return grants.filter((grant) => covers(grant, type, 'any') && isUnseen(grant));
  }

  function mayServe(operator: Operator, type: ResourceType): boolean {
    const { workload } = operator;
    const isVolume = is({ type }, TYPES.volume);
    // A CSI node plugin needs no rights, and a pod can name its driver without a volume.
    if (workload.plugins.length > 0 && (isVolume || is({ type }, TYPES.pod))) return true;
    if (unseenGrants(operator, type).length === 0)
      return isVolume && areRightsHidden && mentionsAny(workload.aliases, ['csi']);
    // Any application may write built-in kinds.
    return (isNamed(operator) || isVolume || isCustom({ type })) && mayStrand(operator, type, rules);
  }

  return operators.flatMap((operator) => {
    const lossOver = (type: ResourceType): LiveObject | undefined => operator.lossOf(unseenGrants(operator, type));
    const served = unlisted.filter((type) => lossOver(type) && mayServe(operator, type));
    // A name has to do where rights cannot be read. A Role at home does not show that there is none elsewhere.
    const needed = served[0] ? lossOver(served[0]) : areRightsHidden && isNamed(operator) && operator.lossOf([]);
    if (!needed || isBystander(operator, operators)) return [];
    const { workload } = operator;
    const who = needed.uid === workload.uid ? '' : ` is needed by ${describe(workload)}, which`;
    const kinds = served[0] ? listSome(served.map(resourceName), 3) : 'objects';
    return [{ needed, message: `${describe(needed)}${who} may still serve ${kinds} that cannot be listed` }];
  });
}
