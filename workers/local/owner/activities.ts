import type { Context } from '@temporalio/activity';
import { ApplicationFailure, CancelledFailure, ensureApplicationFailure, RawValue } from '@temporalio/common';
import type { ActivityInterceptorsFactory } from '@temporalio/worker';
import { activityClaim, answerClaim, encode, PROOF, readProof } from './claims.js';
import type { Owner } from './key.js';

/**
 * Whoever reaches the server can take a workflow's task and schedule activities, or answer for an activity. So one
 * runs only if the owner's worker asked for it, and all that it sends back carries a proof.
 */
export function guardActivities(owner: Owner): ActivityInterceptorsFactory {
  return (context) => ({
    inbound: {
      async execute(input, next) {
        const { info } = context;
        const runId = info.workflowExecution?.runId;
        const isOld = owner.predatesKey(info.scheduledTimestampMs);
        if (!isOld && !owner.verify(readProof(input.headers[PROOF]), activityClaim(runId, info, encode(input.args))))
          throw ApplicationFailure.nonRetryable('The owner of the state directory did not ask for this activity');
        guardHeartbeats(owner, context, isOld);
        try {
          const payloads = encode([await next(input)]);
          const proof = Buffer.from(owner.prove(answerClaim('result', runId, info.activityId, payloads)));
          return RawValue.fromPayload({
            data: payloads[0]?.data,
            metadata: { ...payloads[0]?.metadata, [PROOF]: proof },
          });
        } catch (error) {
          if (error instanceof CancelledFailure) throw error;
          const failure = ensureApplicationFailure(error);
          const details = failure.details ?? [];
          const claim = answerClaim(`failure:${failure.type ?? ''}`, runId, info.activityId, encode(details));
          throw Object.assign(failure, { details: [...details, owner.prove(claim)] });
        }
      },
    },
  });
}

/** A retry goes on from the last heartbeat. The SDK has no interceptor for those. */
function guardHeartbeats(owner: Owner, context: Context, isOld: boolean): void {
  const { info, heartbeat } = context;
  const claimOf = (details: object): unknown[] =>
    answerClaim('heartbeat', info.workflowExecution?.runId, info.activityId, encode([details]));
  const { [PROOF]: proof, ...last } = (info.heartbeatDetails ?? {}) as Record<string, unknown>;
  if (proof !== undefined || !isOld)
    Object.assign(info, { heartbeatDetails: owner.verify(proof, claimOf(last)) ? last : undefined });
  Object.assign(context, {
    heartbeat(details?: object) {
      heartbeat(details && { ...details, [PROOF]: owner.prove(claimOf(details)) });
    },
  });
}
