import type { Finding } from '../../../model/diagnosis/blockers.js';
import { drastic, inspect, kubectl } from '../../../model/diagnosis/remedies.js';
import { PROTECT } from '../../../model/kubernetes/markers.js';
import type { ObjectIdentity } from '../../../model/kubernetes/objects.js';
import type { GuardViolation } from '../../../model/plan/guards.js';

export function guardFinding(
  { guard, subject, message }: Omit<GuardViolation, 'stops' | 'onlyWarns'>,
  holdsUp: ObjectIdentity[],
): Finding {
  const risk = 'Someone meant it to stay: ask them first. An open teardown then deletes it, with its data.';
  const unmark = [
    ...(PROTECT in subject.labels ? ['label'] : []),
    ...(PROTECT in subject.annotations ? ['annotate'] : []),
  ].map((verb) => drastic(kubectl(verb, subject, risk, `${PROTECT}-`)));
  return {
    cause: 'protected',
    subject,
    message: `${message}.`,
    evidence: [`Guard: ${guard}`],
    root: `guard/${subject.uid}`,
    remedies: [inspect(subject), ...(guard === 'protect-marker' ? unmark : [])],
    holdsUp,
  };
}
