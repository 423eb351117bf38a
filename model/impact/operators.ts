import { groupBy } from '../collections.js';
import { knownFinalizer } from '../diagnosis/well-known.js';
import { isProtective } from '../kubernetes/finalizers.js';
import { is, isCustom, TYPES } from '../kubernetes/kinds.js';
import { describe, resourceName, type LiveObject, type ResourceType } from '../kubernetes/objects.js';
import {
  accountKey,
  cluesFor,
  covers,
  mentionsAny,
  reaches,
  shareAlias,
  type Controllers,
  type Grant,
  type Workload,
} from '../kubernetes/workloads.js';
import { OPERATOR_NAME } from '../order/defaults.js';
import type { OrderRules } from '../order/facts.js';
import type { Use } from './users.js';

/** A workload, and what of it a plan deletes. */
export interface Operator {
  workload: Workload;
  grants: readonly Grant[];
  /** The planned object without which it cannot use these grants. */
  lossOf: (grants: readonly Grant[]) => LiveObject | undefined;
}

export function operatorsOf({ workloads, grants }: Controllers, subjects: readonly LiveObject[]): Operator[] {
  const byUid = new Map(subjects.map((object) => [object.uid, object]));
  const accounts = new Map(
    subjects.filter((one) => is(one, TYPES.serviceAccount)).map((one) => [accountKey(one), one]),
  );
  const byAccount = groupBy(grants, ({ account }) => accountKey(account));
  function lostSource(needed: readonly Grant[]): LiveObject | undefined {
    const lost = needed.map(({ sources = [] }) => sources.map((uid) => byUid.get(uid)).find(Boolean));
    return lost.every(Boolean) ? lost[0] : undefined;
  }
  return workloads.map((workload) => {
    const key = accountKey({ namespace: workload.namespace, name: workload.serviceAccount });
    const own = byAccount.get(key) ?? [];
    // A controller that cannot renew its leader's Lease exits.
    const leases = own.filter((grant) => covers(grant, TYPES.lease, 'any') && reaches(grant, workload.namespace));
    const stop = byUid.get(workload.uid) ?? accounts.get(key) ?? lostSource(leases);
    return { workload, grants: own, lossOf: (needed) => stop ?? lostSource(needed) };
  });
}

export function isConfigured({ workload }: Operator, rules: OrderRules['controllers'], finalizer?: string): boolean {
  return rules.some(
    (one) => (finalizer ?? one.finalizer) === one.finalizer && accountKey(one) === accountKey(workload),
  );
}

/** Whether the plan may strand objects of this kind. Only those kinds are listed in the whole cluster. */
export function mayStrand(operator: Operator, type: ResourceType, rules: OrderRules['controllers']): boolean {
  const grants = operator.grants.filter((grant) => covers(grant, type, 'any'));
  if (!operator.lossOf(grants)) return false;
  if (isConfigured(operator, rules) || grants.some((grant) => covers(grant, type, 'exact'))) return true;
  const { name, aliases } = operator.workload;
  return (
    mentionsAny(aliases, cluesFor(type, [])) || (grants.length > 0 && isCustom({ type }) && OPERATOR_NAME.test(name))
  );
}

/** The objects that stay with a finalizer whose controller, or whose controller's rights, the plan deletes. */
export function findStranded(
  survivors: readonly LiveObject[],
  operators: readonly Operator[],
  going: ReadonlySet<string>,
  rules: OrderRules['controllers'],
): Use[] {
  const holds = survivors.flatMap((user) =>
    user.finalizers.filter((one) => !isProtective(one)).map((finalizer) => ({ user, finalizer })),
  );
  const alike = groupBy(
    holds,
    ({ user, finalizer }) => `${resourceName(user.type)}/${user.namespace ?? ''}/${finalizer}`,
  );
  return [...alike.values()].flatMap((same): Use[] => {
    const [{ user: sample, finalizer }] = same;
    const { type } = sample;
    const [clues, known] = [cluesFor(type, [finalizer]), knownFinalizer(finalizer, type.group)?.controller];
    const ranked = operators.map((operator) => {
      const { aliases } = operator.workload;
      const grants = operator.grants.filter((grant) => covers(grant, type, 'any') && reaches(grant, sample.namespace));
      const name = known !== undefined && aliases.includes(known) ? 4 : mentionsAny(aliases, clues) ? 2 : 0;
      // Many workloads may write a built-in kind, so there only a name counts.
      const rights =
        grants.length === 0 || (name === 0 && !isCustom(sample))
          ? -Infinity
          : Number(grants.some((grant) => covers(grant, type, 'exact')));
      // A name without the rights is the weakest evidence of all.
      const rank = isConfigured(operator, rules, finalizer)
        ? Infinity
        : Math.max(name + rights, name > 0 && operator.grants.length === 0 ? -1 : -Infinity);
      return { ...operator, rank, loss: operator.lossOf(grants) };
    });
    const best = ranked.reduce((high, { rank }) => Math.max(high, rank), -Infinity);
    const likeliest = ranked.filter(({ rank }) => rank === best && rank > -Infinity);
    const staying = likeliest.filter(
      ({ loss, workload }) => !loss && !going.has(workload.uid) && !workload.terminating,
    );

    return likeliest.flatMap(({ workload, loss: needed }) => {
      const isLive = ({ ready, wanted }: Workload): boolean => ready > 0 || (wanted > 0 && workload.ready === 0);
      const isAlike = ({ aliases }: Workload): boolean => best >= 2 || shareAlias(aliases, workload.aliases);
      const twins = staying.map((other) => other.workload).filter(isAlike);
      if (!needed || twins.some(isLive)) return [];
      const isSure = staying.length === twins.length && (best > 0 || (best === 0 && OPERATOR_NAME.test(workload.name)));
      const whose = needed.uid === workload.uid ? '' : ` ${describe(workload)}, which needs`;
      const reason = `${isSure ? 'has' : 'may have'} its finalizer ${finalizer} removed by${whose}`;
      return same.map(({ user }) => ({ user, needed, reason, harm: isSure ? 'breaks' : 'guess' }));
    });
  });
}
