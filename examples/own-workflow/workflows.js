import { proxyActivities } from '@temporalio/workflow';

// The rule's retry policy repeats the whole workflow, so one attempt is enough here.
const { removeDirectory } = proxyActivities({ startToCloseTimeout: '1m', retry: { maximumAttempts: 1 } });

/**
 * It may run more than once for an object, so it must be safe to repeat. To return is to allow the release.
 * @param {import('durable-teardown/workflows').CleanupInput} input
 */
export async function removeScratchSpace({ object, parameters }) {
  await removeDirectory(`${parameters.prefix}${object.uid}`);
}
