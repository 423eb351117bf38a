import { hasSpec } from '../../clients/kubernetes/specs.js';
import { unique, uniqueBy } from '../../model/collections.js';
import { findBlindSpots, type BlindSpot } from '../../model/impact/blind-spots.js';
import { findStranded, mayStrand, operatorsOf } from '../../model/impact/operators.js';
import { findUses, type Use } from '../../model/impact/users.js';
import { storedTypes, withEffectiveOwners, type Discovery } from '../../model/kubernetes/discovery.js';
import type { ReadFailure } from '../../model/kubernetes/failures.js';
import { hasThirdPartyFinalizer } from '../../model/kubernetes/finalizers.js';
import {
  grantsAccess,
  is,
  isAutoRecreated,
  isConfiguration,
  isCustom,
  isDefaultAccount,
  isExtension,
  isNamespace,
  isWorkload,
  projectOf,
  TYPES,
} from '../../model/kubernetes/kinds.js';
import { isTerminating, resourceName, type LiveObject, type ResourceType } from '../../model/kubernetes/objects.js';
import { cascadeOf, indexSnapshot, type ClusterSnapshot } from '../../model/kubernetes/snapshot.js';
import { accountKey, cluesFor, covers, mentionsAny, type Rights } from '../../model/kubernetes/workloads.js';
import { isProviderConfig } from '../../model/order/defaults.js';
import { NO_FACTS, viewCluster, type OrderRules } from '../../model/order/facts.js';
import type { Surroundings } from './arrivals.js';
import { readRights, readWorkloads } from './controllers.js';
import { readSpecs } from './facts.js';
import { joinReadings, liveQuery } from './reader.js';

export interface UsersQuestion {
  /** The UIDs of the whole plan. */
  scope: Iterable<string>;
  /** The planned objects whose users are wanted. */
  subjects: readonly LiveObject[];
  rules?: OrderRules;
  /** The object whose cleanup the plan is. It waits for the plan, and needs nothing in it. */
  behind?: string;
  /** Between full reads: the resources that are known to have objects. */
  kinds?: ReadonlySet<string>;
}

export interface Users {
  uses: Use[];
  blindSpots: BlindSpot[];
  bindings: Rights['bindings'];
  readFailures: ReadFailure[];
  /** The given one, with all that was read for this. */
  snapshot: ClusterSnapshot;
}

const PROGRAMS = [TYPES.deployment, TYPES.statefulSet, TYPES.daemonSet];
/** A cloud provider's project has hundreds of kinds. Between full reads, so many are not worth a list each. */
const MANY_KINDS = 20;

/** The kinds whose objects may need `subjects` from outside their namespaces. */
function kindsOfUsers(discovery: Discovery, subjects: readonly LiveObject[], isDriver: boolean): ResourceType[] {
  const projects = new Set(subjects.filter(isCustom).map(({ type }) => projectOf(type)));
  const wantsVolumes =
    isDriver || projects.size > 0 || subjects.some((one) => is(one, TYPES.secret) && one.owners.length > 0);
  return storedTypes(discovery).filter(
    (type) =>
      (isCustom({ type }) && projects.has(projectOf(type))) ||
      (wantsVolumes && is({ type }, TYPES.volume)) ||
      (isDriver && [TYPES.pod, ...PROGRAMS].some((one) => is({ type }, one))),
  );
}

/** Finds what stays and needs part of a plan. It looks in the whole cluster only for the kinds that could. */
export async function readUsers(
  { reader, discovery, snapshot }: Surroundings,
  question: UsersQuestion,
): Promise<Users> {
  const { rules } = question;
  const scope = new Set(question.scope);
  // Whatever has an owner that stays is made again, and so is a namespace's default account.
  const comesBack = (one: LiveObject): boolean =>
    (isWorkload(one) || grantsAccess(one)) && snapshot.ownersOf(one).some(({ uid }) => !scope.has(uid));
  const subjects = question.subjects.filter(
    (one) => !isTerminating(one) && !isAutoRecreated(one) && !isNamespace(one) && !isExtension(one) && !comesBack(one),
  );
  const programs = subjects.filter((one) => PROGRAMS.some((type) => is(one, type)));
  const mayHoldRights = programs.length > 0 || subjects.some(grantsAccess);
  const homes = unique(subjects.flatMap(({ namespace }) => namespace ?? []));
  const rights = mayHoldRights ? await readRights(reader, homes, true) : { ...NO_FACTS.rights, readFailures: [] };

  const uids = new Set(subjects.map(({ uid }) => uid));
  const [places, accounts] = [
    new Set(programs.map(({ namespace }) => namespace)),
    new Set(subjects.filter((one) => is(one, TYPES.serviceAccount)).map(accountKey)),
  ];
  const clues = programs.length > 0 ? storedTypes(discovery).flatMap((type) => cluesFor(type, [])) : [];
  const mayBeOperator =
    (programs.length > 0 && rights.readFailures.length > 0) ||
    rights.grants.some(
      ({ account, sources }) =>
        places.has(account.namespace) || accounts.has(accountKey(account)) || sources?.some((uid) => uids.has(uid)),
    ) ||
    programs.some(
      ({ name, namespace }) =>
        mentionsAny([name], clues) ||
        rules?.controllers.some((one) => one.name === name && one.namespace === namespace),
    );
  const workloads =
    mayBeOperator || programs.some((one) => is(one, TYPES.daemonSet))
      ? await readWorkloads(reader, homes, true)
      : { items: [], readFailures: [] };
  const operators = operatorsOf({ workloads: workloads.items, grants: rights.grants }, subjects);
  const isDriver =
    subjects.some(({ type }) => type.kind === 'CSIDriver') ||
    operators.some(
      ({ workload, grants }) =>
        uids.has(workload.uid) &&
        (workload.plugins.length > 0 ||
          mentionsAny(workload.aliases, ['csi']) ||
          grants.some((grant) => covers(grant, TYPES.volume, 'exact'))),
    );
  const losing = operators.filter(
    (operator) => operator.lossOf([]) ?? operator.grants.some((grant) => operator.lossOf([grant])),
  );
  const stranded = storedTypes(discovery).filter((type) =>
    losing.some((one) => mayStrand(one, type, rules?.controllers ?? [])),
  );
  const possible = uniqueBy([...stranded, ...kindsOfUsers(discovery, subjects, isDriver)], resourceName);
  const kinds = possible.filter(
    (type) => possible.length <= MANY_KINDS || !isCustom({ type }) || (question.kinds?.has(resourceName(type)) ?? true),
  );
  const far = joinReadings(await Promise.all(kinds.map((type) => reader.list(liveQuery(type), homes, true))));
  const unseen = far.items.filter(({ uid }) => !snapshot.find(uid)).map((one) => withEffectiveOwners(discovery, one));
  const wide =
    unseen.length > 0 ? indexSnapshot([...snapshot.objects, ...unseen], snapshot.readFailures, subjects) : snapshot;

  const going = cascadeOf(scope, wide, 'possible');
  const survivors = wide.objects.filter(
    (one) => !going.has(one.uid) && !going.has(wide.holderUidOf(one) ?? '') && one.uid !== question.behind,
  );
  const needable = subjects.filter((one) => !isDefaultAccount(one));
  const near = new Set(needable.map(({ namespace }) => namespace));
  const projects = new Set(needable.filter(isCustom).map(({ type }) => projectOf(type)));
  const isShared = isDriver || near.has(undefined) || needable.some((one) => isCustom(one) || isConfiguration(one));
  function mayUse(one: LiveObject): boolean {
    if (one.namespace && near.has(one.namespace)) return true;
    if (isWorkload(one)) return isDriver || needable.some((subject) => is(subject, TYPES.node));
    if (!isCustom(one)) return isShared && (!one.namespace || near.has(undefined));
    return projects.has(projectOf(one.type)) || (isShared && (hasThirdPartyFinalizer(one) || isProviderConfig(one)));
  }
  const candidates = survivors.filter((one) => hasSpec(one) && !isExtension(one) && mayUse(one));
  const read = await readSpecs(
    reader,
    discovery,
    wide,
    candidates.length > 0 ? [...candidates, ...(isDriver ? programs : [])] : [],
    0,
  );
  // What is bound to a planned object goes with it.
  const isBound = (one: LiveObject): boolean =>
    !!read.specs
      .get(one)
      ?.references.some(
        ({ backwards, name, namespace }) =>
          backwards &&
          needable.some((subject) => subject.name === name && subject.namespace === (namespace ?? one.namespace)),
      );
  const users = new Set(survivors.filter((one) => !isBound(one)));
  const seen = new Set([...users, ...needable].map(({ uid }) => uid));
  const readFailures = [...rights.readFailures, ...workloads.readFailures, ...far.readFailures];
  const cluster = viewCluster(seen, wide, discovery, { facts: { ...read, rights }, rules });
  return {
    uses: [
      ...findStranded([...users], losing.length > 0 ? operators : [], going, rules?.controllers ?? []),
      ...(users.size > 0 ? findUses(cluster, users, new Set(needable.flatMap(({ uid }) => wide.find(uid) ?? []))) : []),
    ],
    blindSpots: findBlindSpots(operators, { types: kinds, namespaces: homes, readFailures }, rules?.controllers ?? []),
    bindings: rights.bindings,
    readFailures,
    snapshot: wide,
  };
}
