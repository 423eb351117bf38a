import pLimit from 'p-limit';

export const CONCURRENCY = 16;
/** Fewer are sent where the server is slow. All of them are still sent after an abort. */
const WRITES_AT_ONCE = 32;

/**
 * Runs `act` on every item, a few at a time. After a failure or an abort it starts nothing more,
 * but it returns only when every call in flight has ended, so that no write outlives its activity.
 */
export async function forEachSettled<Item>(
  items: readonly Item[],
  signal: AbortSignal,
  act: (item: Item) => Promise<void>,
): Promise<void> {
  const failures: unknown[] = [];
  await pLimit(WRITES_AT_ONCE).map(items, async (item) => {
    // One bad reply should not cost the batch its turn, but a server that is down should not get the whole batch.
    if (signal.aborted || failures.length >= CONCURRENCY) return;
    await act(item).catch((error: unknown) => failures.push(error));
  });
  signal.throwIfAborted();
  if (failures.length > 0) throw failures[0];
}
