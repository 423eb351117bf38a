import { condition, defineSignal, setHandler } from '@temporalio/workflow';
import { CLOSE_SIGNAL, type PageInput } from '../model/execution/protocol.js';
import { DAY } from '../model/text/duration.js';
import { call, reading } from './runtime/calls.js';

const CHECK_EVERY_MS = 7 * DAY;

/**
 * Holds one page of a large plan in its input, where activities read it. It stays open for as long as its teardown
 * does, since a closed workflow is subject to retention, and it ends with the fate of each of its objects.
 */
export async function planPage({
  teardownId,
  plan,
  expiresAfterMs,
}: PageInput): Promise<{ fates?: string; expired?: true }> {
  let result: { fates?: string } | undefined;
  setHandler(defineSignal<[unknown]>(CLOSE_SIGNAL), (fates) => {
    result ??= typeof fates === 'string' ? { fates } : {};
  });
  for (let wait = expiresAfterMs; ; wait = CHECK_EVERY_MS) {
    await condition(() => result !== undefined, wait, { summary: 'hold this page for its teardown' });
    if (result) return result;
    const open = await call(() => reading('check that the teardown is open').isPlanOpen(teardownId, plan));
    if (open.status === 'done' && !open.value) return { expired: true };
  }
}
