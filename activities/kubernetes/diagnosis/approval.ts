import { groupBy, unique } from '../../../model/collections.js';
import type { Finding } from '../../../model/diagnosis/blockers.js';
import {
  approveRemedies,
  askAgain,
  drastic,
  inspect,
  kubectl,
  type Follower,
} from '../../../model/diagnosis/remedies.js';
import { abortRemedy } from '../../../model/diagnosis/workflow-blockers.js';
import { MOST_ARRIVALS, type ApprovalReason } from '../../../model/execution/arrivals.js';
import { PROTECT } from '../../../model/kubernetes/markers.js';
import { describe, refOf, type ObjectIdentity } from '../../../model/kubernetes/objects.js';
import type { ClusterSnapshot } from '../../../model/kubernetes/snapshot.js';
import { hashOf } from '../../../model/plan/digest.js';
import type { GuardViolation } from '../../../model/plan/guards.js';
import { shortDigest } from '../../../model/plan/plan.js';
import { countKinds, describeCounts, listSome, plural } from '../../../model/text/text.js';
import type { Arrivals } from '../arrivals.js';
import type { LaneReading } from '../lanes.js';

const LIFTED: Partial<Record<GuardViolation['guard'], string>> = {
  unreadable: 'the worker may list them',
  'outside-users': 'it has gone, or has no such need any more',
};

export function guardFinding(
  { guard, subject, message }: Omit<GuardViolation, 'stops' | 'onlyWarns'>,
  holdsUp: ObjectIdentity[],
): Finding {
  const risk = 'Someone meant it to stay: ask them first. An open teardown then deletes it, with its data.';
  const unmark = [
    ...(PROTECT in subject.labels ? ['label'] : []),
    ...(PROTECT in subject.annotations ? ['annotate'] : []),
  ].map((verb) => drastic(kubectl(verb, subject, risk, `${PROTECT}-`)));
  const lifted = LIFTED[guard] ?? 'whoever protected it has lifted that';
  return {
    cause: 'protected',
    subject,
    message: `${message}.`,
    evidence: [`Guard: ${guard}`],
    root: `guard/${subject.uid}`,
    remedies: [inspect(subject), ...(guard === 'protect-marker' ? unmark : [askAgain(subject, lifted)])],
    holdsUp,
  };
}

const REASONS: Record<ApprovalReason, string> = {
  flood: `Past the ${MOST_ARRIVALS.toLocaleString('en-US')} arrivals that one teardown can take on`,
  data: 'Holds data',
  unlisted: 'Not in the saved plan',
  cap: 'Takes the teardown past its cap on objects',
  standstill: 'Found after the teardown had stood still',
};

/** By namespace, the arrivals that wait for approval. One digest stands for exactly those of the whole round. */
export function findApprovals(
  lanes: readonly LaneReading[],
  { unapproved }: Arrivals,
  snapshot: ClusterSnapshot,
  { teardownId, temporalFlags }: Follower,
): Map<string | undefined, Finding> {
  const waiting = unique(lanes.flatMap(({ action }) => action.unapproved));
  const plan = shortDigest(hashOf(waiting.map(({ uid }) => uid).sort()));
  const risk = `Deletes the ${plural(waiting.length, 'waiting object')} too, data included.`;
  const findings = new Map<string | undefined, Finding>();
  for (const [name, objects] of groupBy(waiting, ({ namespace }) => namespace)) {
    const subject = snapshot.namespace(name) ?? objects[0];
    const byReason = groupBy(objects, ({ uid }) => unapproved.get(uid));
    const isFlood = byReason.has('flood');
    const ask = isFlood ? 'Abort, and plan again' : 'Nothing more is deleted there without approval';
    findings.set(name, {
      cause: 'approval-needed',
      subject,
      message: `${describeCounts(countKinds(objects))} arrived in ${describe(subject)} after the plan was confirmed. ${ask}.`,
      evidence: Object.entries(REASONS).flatMap(([reason, words]) => {
        const some = byReason.get(reason as ApprovalReason);
        return some ? [`${words}: ${listSome(some.map(describe), 5)}`] : [];
      }),
      related: objects.map(refOf),
      root: `arrivals/${subject.uid}`,
      remedies: [
        abortRemedy({ id: teardownId }),
        ...(isFlood ? [] : approveRemedies(teardownId, temporalFlags, plan, risk).map(drastic)),
      ],
      holdsUp: [subject],
      approval: { plan, uids: isFlood ? [] : objects.map(({ uid }) => uid) },
    });
  }
  return findings;
}
