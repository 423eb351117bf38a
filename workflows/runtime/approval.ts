import { formatDuration } from '../../model/duration.js';
import type { Timing } from '../../model/protocol.js';

/** A confirmed plan must not lie armed. One that is only now about to begin, long after, needs approval for this reason. */
export function whyTooLate(requestedAt: number, { approveAfterMs = Infinity }: Timing): string | undefined {
  const waited = Date.now() - requestedAt;
  return waited > approveAfterMs
    ? `it was confirmed ${formatDuration(waited)} before a worker could start it`
    : undefined;
}
