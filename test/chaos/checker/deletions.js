import { DELETABLE, roleOf } from '../roles.js';
import { beginsDeletion, describe, PRODUCT, SCENARIO } from './timeline.js';

export const isStagedSecret = ({ kind, metadata }) =>
  kind === 'Secret' && metadata.labels?.['durable-teardown.dev/staged'] !== undefined;

/** Nothing outside a plan, protected, desired or recreated was deleted, directly or by a cascade. */
export function* checkDeletions({ accounts, awsCalls }, { changes }) {
  const namespaces = new Map();
  for (const change of changes) {
    const { before, after, author, revision } = change;
    if (after?.kind === 'Namespace') namespaces.set(after.metadata.name, after);
    if (!beginsDeletion(change) || author === SCENARIO || isStagedSecret(before)) continue;
    const role = roleOf(before);
    // What Kubernetes made goes with its namespace, or when Kubernetes sees fit.
    const isAllowed = role
      ? DELETABLE.includes(role)
      : author !== PRODUCT || roleOf(namespaces.get(before.metadata.namespace)) === 'doomed';
    if (!isAllowed)
      yield [`deleted-${role ?? 'unplanned'}`, `${describe(before)}, by ${author} at revision ${revision}`];
  }

  const doomedIn = new Map(accounts.map(({ id, doomed }) => [id, doomed]));
  for (const { action, account, input } of awsCalls) {
    if (/^(List|Get|Describe|AssumeRole)/.test(action)) continue;
    const principal = input.UserName ?? input.RoleName;
    if (!doomedIn.get(account)?.includes(principal))
      yield ['deleted-in-aws', `${action} of ${principal} in ${account}`];
  }
  for (const { id, kept, remaining } of accounts) {
    for (const principal of kept)
      if (!remaining.includes(principal)) yield ['deleted-in-aws', `${principal} is gone from ${id}`];
  }
}
