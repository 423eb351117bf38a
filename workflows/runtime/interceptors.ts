import { workflowInfo, type ActivateInput, type Payload, type WorkflowInterceptors } from '@temporalio/workflow';
import { CLOSE_SIGNAL } from '../../model/execution/protocol.js';
import { payloadConverter } from './payload-converter.js';

type Job = NonNullable<ActivateInput['activation']['jobs']>[number];
type Signal = [name: string, args: unknown[]];

const BATCH = 'batch of signals';
const MOST_DELIVERED_SINGLY = 100;

const batches: Signal[][] = [];

/**
 * The SDK spends several promises on a signal, and a stack trace on each promise, so a flood would outlast its
 * workflow task. Past the first few, signals that follow one another are delivered as one.
 */
function batchSignals(jobs: readonly Job[]): Job[] {
  let seen = 0;
  let batch: Signal[] | undefined;
  return jobs.filter(({ signalWorkflow: signal }) => {
    const name = signal?.signalName ?? '';
    if (!signal || name === CLOSE_SIGNAL || (++seen <= MOST_DELIVERED_SINGLY && name !== BATCH)) {
      batch = undefined;
      return true;
    }
    const args = (signal.input ?? []).map((payload: Payload) => payloadConverter.fromPayload(payload));
    if (batch) {
      batch.push([name, args]);
      return false;
    }
    batches.push((batch = [[name, args]]));
    Object.assign(signal, { signalName: BATCH, input: [] });
    return true;
  });
}

/** The signals that one delivery stands for. */
export function unbatch(name: string, args: unknown[]): Signal[] {
  return name === BATCH ? (batches.shift() ?? []) : [[name, args]];
}

const RESERVED_PREFIX = /^__temporal_/;

/** What every workflow needs and the SDK leaves undone. */
export function interceptors(): WorkflowInterceptors {
  return {
    internals: [
      {
        // The SDK throws on a signal with a reserved name, which would fail the workflow's task for ever.
        activate(input, next): void {
          for (const { signalWorkflow: signal } of input.activation.jobs ?? []) {
            if (signal?.signalName) signal.signalName = signal.signalName.replace(RESERVED_PREFIX, 'temporal_');
          }
          input.activation.jobs = batchSignals(input.activation.jobs ?? []);
          next(input);
        },
      },
    ],
    outbound: [
      {
        // By default the next run gets the memo that this one started with, and its status would go back in time.
        continueAsNew: (input, next) => next({ ...input, options: { memo: workflowInfo().memo, ...input.options } }),
      },
    ],
  };
}
