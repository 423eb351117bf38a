import { randomUUID } from 'node:crypto';
import type { WorkflowClientInterceptor } from '@temporalio/client';
import { clusterQueue } from '../../../model/ids.js';
import { encode, startClaim, updateClaim, withProof } from './claims.js';
import type { Owner } from './key.js';

/** Adds the owner's proof to every start and update. Each is good for one run. */
export function proveRequests(owner: Owner): WorkflowClientInterceptor {
  return {
    async startWithDetails(input, next) {
      const { workflowType, options, headers } = input;
      const nonce = randomUUID();
      const proof = owner.prove(startClaim(`nonce ${nonce}`, { ...options, workflowType }, encode(options.args)));
      const started = await next({ ...input, headers: withProof(headers, `${nonce} ${proof}`) });
      // A worker does the same, but may not come for a long time.
      owner.claim(nonce, started.runId);
      return started;
    },
    startUpdate(input, next) {
      const { workflowExecution, updateName, args, headers, options } = input;
      const { updateId = randomUUID() } = options;
      const proof = owner.prove(updateClaim(workflowExecution.workflowId, updateId, updateName, encode(args)));
      return next({ ...input, options: { ...options, updateId }, headers: withProof(headers, proof) });
    },
  };
}

/** The server starts these itself, with the same input each time. They are good for as long as the config has them. */
export function allowSchedules(
  owner: Owner,
  cluster: string,
  wanted: readonly { name: string; workflowType: string; request: object }[],
): void {
  const taskQueue = clusterQueue(cluster);
  owner.setScheduled(
    taskQueue,
    wanted.map(({ name, workflowType, request }) =>
      startClaim('schedule', { workflowId: `${name}:${cluster}`, workflowType, taskQueue }, encode([request])),
    ),
  );
}
