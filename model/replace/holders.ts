import type { Holder, Replacement } from './protocol.js';

export type HolderVerdict = { next: 'done' | 'wait' | 'assess' } | { next: 'give-up'; why: string };

/** Waiting may release the finalizers that the request names, so it is only for what was confirmed. */
export function judgeHolder({ action, uid }: Pick<Replacement, 'action' | 'uid'>, holder: Holder): HolderVerdict {
  if (holder.ours)
    return holder.terminating ? { next: 'give-up', why: 'Something deleted the new object.' } : { next: 'done' };
  if (holder.uid !== uid) return { next: 'give-up', why: 'Another object took the name.' };
  if (!holder.terminating) return { next: 'assess' };
  return action === 'update' ? { next: 'give-up', why: 'Something deleted it before its update.' } : { next: 'wait' };
}
