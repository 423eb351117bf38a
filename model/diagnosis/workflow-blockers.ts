import type { Refusal } from '../plan/guards.js';
import type { Plan } from '../plan/planner.js';
import { newReport, type Report, type Subject } from '../report/report.js';
import { clip } from '../text/text.js';
import { ONE_LANE, READ_ONLY, WHOLE_TEARDOWN, type Blocker, type Cause, type Remedy } from './blockers.js';
import { approveRemedies, renderRemedies } from './remedies.js';

type Teardown = Pick<Report, 'id' | 'target' | 'plan'>;

function wholeTeardown(
  { target }: Pick<Report, 'target'>,
  cause: Cause,
  message: string,
  evidence: string[],
  remedies: Remedy[],
): Blocker {
  const object = { ...WHOLE_TEARDOWN, name: target };
  return {
    cause,
    object,
    resource: '',
    message,
    evidence,
    ...renderRemedies(remedies, { clusterFlags: [] }),
    namespaces: [],
  };
}

export function abortRemedy({ id }: Pick<Teardown, 'id'>): Remedy {
  return { words: ['teardown', 'abort', id], risk: 'Deletes nothing more. The teardown ends incomplete.' };
}

export function approvalBlocker(teardown: Teardown, why: string, temporalFlags: string[]): Blocker {
  const { id, plan } = teardown;
  return wholeTeardown(
    teardown,
    'approval-needed',
    `Plan ${plan} needs approval: ${why}.`,
    ['Nothing has been deleted'],
    [abortRemedy(teardown), ...approveRemedies(id, temporalFlags, plan, 'Runs exactly the waiting plan.')],
  );
}

/** An activity has used up its retries. */
export function outageBlocker(teardown: Teardown, failure: { type?: string; message: string }): Blocker {
  const denied = failure.type === 'unauthorized' || failure.type === 'forbidden';
  const message = denied
    ? 'The API server refuses the worker: it lacks a permission, or its credentials are not valid.'
    : 'The worker cannot complete its requests.';
  return wholeTeardown(
    teardown,
    denied ? 'forbidden' : 'api-unavailable',
    message,
    [clip(failure.message, 400)],
    [
      {
        words: denied ? ['kubectl', 'auth', 'whoami'] : ['kubectl', 'get', '--raw', '/readyz?verbose'],
        risk: READ_ONLY,
      },
      { words: ['teardown', 'retry', teardown.id], risk: 'Tries again now. Forces nothing.' },
      abortRemedy(teardown),
    ],
  );
}

/** The server fails the requests of one lane, and serves the others. */
export function laneOutageBlocker(teardown: Teardown, namespace: string | undefined, message: string): Blocker {
  const place = namespace === undefined ? 'the objects outside whole namespaces' : `namespace ${namespace}`;
  return {
    ...outageBlocker(teardown, { message }),
    object: { ...ONE_LANE, name: place },
    message: `The API server fails the requests for ${place}. The rest goes on.`,
    namespaces: namespace === undefined ? [] : [namespace],
  };
}

/** Refusals in the shape that scripts already read. */
export function refusalBlockers(target: string, refusals: readonly Refusal[]): Blocker[] {
  return refusals.map(({ guard, message, object }) => {
    const cause =
      guard === 'unreadable' || guard === 'caller-forbidden'
        ? 'forbidden'
        : guard === 'unconfirmed'
          ? 'approval-needed'
          : 'protected';
    return { ...wholeTeardown({ target }, cause, message, [`Guard: ${guard}`], []), ...(object && { object }) };
  });
}

/** The final report of a request that needs no workflow: a guard said no, or there is nothing to do. */
export function earlyReport(
  id: string,
  subject: Subject,
  refusals: Refusal[],
  plan?: Pick<Plan, 'objects' | 'unverified'>,
): Report {
  const report = newReport(id, subject, '', plan?.objects.length ?? 0);
  return {
    ...report,
    outcome: refusals.length > 0 ? 'refused' : 'clean',
    refusals,
    blockers: refusalBlockers(subject.target, refusals),
    receipt: { ...report.receipt, unverified: plan?.unverified ?? [] },
  };
}
