import type { Client } from '@temporalio/client';
import { optionalTsToMs } from '@temporalio/common/lib/time.js';
import type { WorkflowInfo } from '@temporalio/workflow';
import { OWNER_DECISIONS, refusedName, type LocalMode } from '../../../model/execution/local-mode.js';
import type { Sandbox, SandboxedRun } from '../../sandbox.js';
import { activityClaim, answerClaim, PROOF, readProof, startClaim, updateClaim, withProof } from './claims.js';
import type { StateOwner } from './key.js';

type Job = NonNullable<Parameters<SandboxedRun['activate']>[0]['jobs']>[number];
type Completion = Awaited<ReturnType<SandboxedRun['activate']>>;

const OPEN_TO_ALL = ['retry', 'abort'];
const TIME_OF_SCHEDULE = /-\d{4}-\d\d-\d\dT[\d:]{8}Z$/;
const NOT_THE_OWNER = 'In local mode only the owner of the state directory may start a workflow, with --local';

/**
 * Checks what the server hands to each workflow, and proves what the workflow asks for, outside the sandbox. A verdict
 * is the same on every replay and every worker, since it depends only on the history and the state directory.
 */
export function guardWorkflows(sandbox: Sandbox, owner: StateOwner, localMode: LocalMode, client: Client): Sandbox {
  return {
    destroy: () => sandbox.destroy(),
    async createWorkflow(options) {
      const { info } = options;
      const run = await sandbox.createWorkflow({ ...options, info: Object.assign({ localMode }, info) });
      let signals = 0;

      function checkMessage({ signalWorkflow: signal, doUpdate: update }: Job, isOld: boolean, isLive: boolean): void {
        // What an `up` has allowed is written down, for the workers that replay it.
        const isAllowed = (message: string): boolean =>
          owner[isLive && localMode.allowPlainSignals ? 'claim' : 'hasClaimed'](`${info.runId} ${message}`, info.runId);
        if (signal) signals++;
        if (isOld) return;
        if (signal?.signalName && OWNER_DECISIONS.includes(signal.signalName) && !isAllowed(`signal ${signals}`))
          signal.signalName = refusedName(signal.signalName);
        if (!update?.name || OPEN_TO_ALL.includes(update.name)) return;
        const proof = readProof(update.headers?.[PROOF]);
        const claim = updateClaim(info.workflowId, update.id, update.name, update.input);
        if (owner.verify(proof, claim) && owner.claim(proof, info.runId)) return;
        if (!OWNER_DECISIONS.includes(update.name) || !isAllowed(`update ${JSON.stringify(claim)}`))
          update.name = refusedName(update.name);
      }

      return {
        dispose: () => run.dispose(),
        getAndResetSinkCalls: () => run.getAndResetSinkCalls(),
        async activate(activation) {
          const isOld = owner.predatesKey(optionalTsToMs(activation.timestamp) ?? Infinity);
          for (const job of activation.jobs ?? []) {
            const whyNot = job.initializeWorkflow && whyNotStarted(owner, info, job.initializeWorkflow);
            if (whyNot) {
              await client.workflow.getHandle(info.workflowId, info.runId).terminate(whyNot);
              throw new Error(whyNot);
            }
            checkMessage(job, isOld, !activation.isReplaying);
            if (job.resolveActivity && !isOld) checkAnswer(owner, info, job.resolveActivity);
          }
          return proveCommands(owner, info, await run.activate(activation));
        },
      };
    },
  };
}

function whyNotStarted(
  owner: StateOwner,
  info: WorkflowInfo,
  { headers, arguments: args }: NonNullable<Job['initializeWorkflow']>,
): string | undefined {
  const { runId, continuedFromExecutionRunId: previous } = info;
  if (info.originalExecutionRunId !== runId)
    return 'In local mode a workflow cannot be reset, which could undo an abort. Run the command again';
  if (owner.predatesKey(info.startTime.getTime())) return undefined;
  const header = readProof(headers?.[PROOF]);
  if (previous && owner.verify(header, startClaim(previous, info, args))) return undefined;
  const [nonce = '', proof] = header.split(' ');
  if (owner.verify(proof, startClaim(`nonce ${nonce}`, info, args)) && owner.claim(nonce, runId)) return undefined;

  // A run of a Schedule stays good when the config changes.
  if (owner.hasClaimed(runId, runId)) return undefined;
  const workflowId = info.workflowId.replace(TIME_OF_SCHEDULE, '');
  const isScheduled = owner.isScheduled(info.taskQueue, startClaim('schedule', { ...info, workflowId }, args));
  return isScheduled && owner.claim(runId, runId) ? undefined : NOT_THE_OWNER;
}

/** An answer without a proof counts as none, as when a worker dies. */
function checkAnswer(owner: StateOwner, { runId }: WorkflowInfo, answer: NonNullable<Job['resolveActivity']>): void {
  const activityId = String(answer.seq);
  const { completed, failed } = answer.result ?? {};
  if (completed) {
    const result = completed.result ?? {};
    const proof = Buffer.from(result.metadata?.[PROOF] ?? []).toString();
    if (owner.verify(proof, answerClaim('result', runId, activityId, [result]))) return;
  } else {
    // A timeout or a cancellation is the server's own word.
    const failure = failed?.failure?.cause?.applicationFailureInfo;
    if (!failure) return;
    const details = failure.details?.payloads ?? [];
    const proof = readProof(details.pop());
    if (owner.verify(proof, answerClaim(`failure:${failure.type ?? ''}`, runId, activityId, details))) return;
  }
  const cause = {
    message: "The activity's answer did not come from a worker of the state directory's owner",
    applicationFailureInfo: { type: 'unanswered' },
  };
  const activityFailureInfo = { activityId, activityType: { name: 'unknown' } };
  answer.result = { failed: { failure: { message: 'Activity task failed', activityFailureInfo, cause } } };
}

function proveCommands(owner: StateOwner, info: WorkflowInfo, completion: Completion): Completion {
  for (const { scheduleActivity: call, continueAsNewWorkflowExecution: next } of completion.successful?.commands ??
    []) {
    if (call) call.headers = withProof(call.headers, owner.prove(activityClaim(info.runId, call, call.arguments)));
    if (next) next.headers = withProof(next.headers, owner.prove(startClaim(info.runId, info, next.arguments)));
  }
  return completion;
}
