import {
  summariseRecords,
  type Replacement,
  type ReplaceRequest,
  type TurnResult,
} from '../../model/replace/protocol.js';
import type { Receipt, ReplacementRecord } from '../../model/report/report.js';
import type { Run } from '../runtime/control.js';
import type { WorkflowState } from '../runtime/state.js';

export interface ReplaceState extends WorkflowState {
  /** Only a run of 0.1.0 has `awaiting-approval`, which is now part of `checking`. */
  step: 'checking' | 'awaiting-approval' | 'writing' | 'deleting' | 'rolling-out' | 'ended';
  /** Whose turn it is. */
  index: number;
  /** The last try at this turn ended without an answer. */
  writeInDoubt?: boolean;
  /** The deletion that is under way. A run of 0.1.0 saved the receipt as it was `before`. */
  removal?: Extract<TurnResult, { next: 'delete' }> & { before?: Pick<Receipt, 'counts' | 'leftovers'> };
  /** The rollouts that are being waited for. */
  awaited: { index: number; progress?: string; progressAt: number }[];
  temporalFlags: string[];
}

export type ReplaceRun = Run<ReplaceRequest, ReplaceState>;

export function entryAt({ request, control }: ReplaceRun, index: number): [Replacement, ReplacementRecord] {
  const [replacement, record] = [request.replacements[index], control.report.replacements?.[index]];
  if (!replacement || !record) throw new RangeError(`The request has no object ${index}`);
  return [replacement, record];
}

export function record(
  run: ReplaceRun,
  index: number,
  { uid, ...change }: Partial<ReplacementRecord> & { uid?: string },
): void {
  const { report } = run.control;
  const [, entry] = entryAt(run, index);
  Object.assign(entry, change);
  entry.object.uid = uid ?? entry.object.uid;
  report.note = summariseRecords(report.replacements ?? []);
}
