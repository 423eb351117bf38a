import { PREFIX } from '../markers.js';
import type { LiveObject } from '../objects.js';

/** Annotations that the watcher's work leaves on objects. They outlive every history, so their form never changes. */
const ADDED = `${PREFIX}added.`;

/** The value with which a person lets an aborted job start again. */
export const RESTART = 'restart';

/** `job` is a rule's name, that name with ".opt-out" or ".zombies", "adopt" or "expire". Its value is when it was aborted. */
export function abortMark(job: string): string {
  return `${PREFIX}aborted.${job}`;
}

export function wasAborted({ annotations }: LiveObject, job: string): boolean {
  const mark = annotations[abortMark(job)];
  return mark !== undefined && mark !== RESTART;
}

/** What a cleanup has found a payer to be, `listed` or `management`, for those who lack its config or credentials. */
export const PAYER_MARK = `${PREFIX}payer`;

/** When the last terminated sweep that has been marked on the object ended. A later restart overrules that sweep. */
export const TERMINATED_SWEEP_MARK = `${PREFIX}terminated-sweep`;

/** Its value is the finalizer that the rule added. */
export function addedMark(rule: string): string {
  return `${ADDED}${rule}`;
}

export function addedFinalizers({ annotations }: LiveObject): { rule: string; mark: string; finalizer: string }[] {
  return Object.entries(annotations).flatMap(([mark, finalizer]) =>
    mark.startsWith(ADDED) ? [{ rule: mark.slice(ADDED.length), mark, finalizer }] : [],
  );
}
