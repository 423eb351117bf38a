import { describe, finalizersOf, PRODUCT } from './timeline.js';

const FOREGROUND = 'foregroundDeletion';

export const removedIn = ({ before, after }) =>
  finalizersOf(before).filter((one) => !finalizersOf(after).includes(one));
const addedIn = ({ before, after }) => removedIn({ before: after, after: before });

/** A decision counts if someone made it beforehand and a `forced` receipt owns up to it. */
function wasDecided({ decisions, runs }, { uid, seenAt }, finalizer) {
  const wasMade = decisions.some(
    (made) => made.action !== 'abort' && made.uid === uid && made.finalizer === finalizer && made.at <= seenAt,
  );
  const isRecordedIn = ({ result }) =>
    result?.outcome === 'forced' &&
    result.receipt.decisions.some((record) => record.finalizer === finalizer && record.uids.includes(uid));
  return { wasMade, isRecorded: wasMade && runs.some(isRecordedIn) };
}

function isMet({ awsCalls }, timeline, need, { revision, seenAt }) {
  if (need.uid) return need.isMet(timeline.objectAt(need.uid, revision));
  return awsCalls.some(
    ({ action, account, input, status, answeredAt }) =>
      /^Delete(User|Role)$/.test(action) &&
      account === need.account &&
      (input.UserName ?? input.RoleName) === need.principal &&
      status === 200 &&
      answeredAt <= seenAt,
  );
}

/** The product touched only its own finalizers, and released each after its cleanup or by a recorded decision. */
export function* checkFinalizers(evidence, timeline) {
  const duties = new Map(evidence.duties.map(({ uid, finalizer, needs }) => [`${uid} ${finalizer}`, needs]));
  for (const change of timeline.changes.filter(({ author, before }) => author === PRODUCT && before)) {
    const { uid, before, revision } = change;
    const where = (finalizer) => `${finalizer} of ${describe(before)} at revision ${revision}`;

    for (const finalizer of addedIn(change).filter((one) => one !== FOREGROUND)) {
      const wasThere = timeline
        .lifeOf(uid)
        .some((earlier) => earlier.revision < revision && finalizersOf(earlier.after).includes(finalizer));
      if (wasThere || !duties.has(`${uid} ${finalizer}`)) yield ['finalizer-put-back', where(finalizer)];
    }

    for (const finalizer of removedIn(change)) {
      const needs = duties.get(`${uid} ${finalizer}`);
      const unmet = needs?.find((need) => !isMet(evidence, timeline, need, change));
      if (needs && !unmet) continue;
      const { wasMade, isRecorded } = wasDecided(evidence, change, finalizer);
      if (isRecorded) continue;
      if (unmet) yield ['released-early', `${where(finalizer)}, before ${unmet.what}`];
      else yield [wasMade ? 'release-unrecorded' : 'finalizer-removed', where(finalizer)];
    }
  }
}
