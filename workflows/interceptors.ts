import { workflowInfo, type WorkflowInterceptors } from '@temporalio/workflow';
import { batchSignals } from './signal-batches.js';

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
