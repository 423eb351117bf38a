import { HOUR } from '../../model/duration.js';
import { DEFAULT_TIMING, type TeardownRequest } from '../../model/protocol.js';
import { whoAmI } from './confirming.js';

interface Wishes {
  releaseFinalizer?: string[];
  stuckAfter?: number;
}

/** The part of a request that says when it is stuck and what it may release then. `reason` goes into the receipt. */
export function termsOf(
  { releaseFinalizer = [], stuckAfter = DEFAULT_TIMING.stuckAfterMs }: Wishes,
  reason = '--release-finalizer',
): Pick<TeardownRequest, 'permits' | 'timing'> {
  const claim = { by: whoAmI(), at: new Date().toISOString(), reason };
  return {
    permits: releaseFinalizer.map((finalizer) => ({ ...claim, finalizer })),
    timing: { ...DEFAULT_TIMING, approveAfterMs: HOUR, stuckAfterMs: stuckAfter },
  };
}
