import { ApplicationFailure, proxyActivities } from '@temporalio/workflow';
import { executeTeardown } from 'durable-teardown/workflows';

// The child runs on this worker, so the bundle needs the teardown's workflows too.
export * from 'durable-teardown/workflows';

const { closeAccount } = proxyActivities({ startToCloseTimeout: '1m' });

/**
 * Closes a tenant's account, but only once its namespace is gone with all cleanup done.
 * @param {string} tenant
 */
export async function offboardTenant(tenant) {
  const { id, outcome, receipt } = await executeTeardown({ targets: [`namespace/${tenant}`] });
  if (outcome !== 'clean') throw ApplicationFailure.nonRetryable(`${id} ended ${outcome}, so the account stays open`);
  await closeAccount(tenant, receipt.counts.deleted);
  return id;
}
