// Compiled, never run. If a type decayed to `any`, the errors expected here would not come.
import { DEFAULT_THRESHOLD } from 'durable-teardown/prune';
import { executeTeardown } from 'durable-teardown/workflows';

/** @param {import('durable-teardown').TeardownClient} teardowns */
export async function misuse(teardowns) {
  // @ts-expect-error: there is no such key
  await teardowns.plan({ targets: ['configmaps'], labels: 'app=x' });
  // @ts-expect-error: a release needs a reason
  await teardowns.get('ID').signal('release', { finalizer: 'example.com/cleanup' });
  const { outcome, blockers } = await executeTeardown({ targets: ['namespace/shop'] });
  // @ts-expect-error: there is no such outcome
  if (outcome === 'done') return undefined;
  // @ts-expect-error: there is no such cause
  if (blockers[0]?.cause === 'stuck') return undefined;
  // @ts-expect-error: the field is called percent
  return DEFAULT_THRESHOLD.share;
}
