import { removedIn } from './finalizers.js';
import { PRODUCT } from './timeline.js';
import { uidsIn } from './workflows.js';

const isInAws = ({ apiVersion }) => apiVersion.startsWith('iam.amazonaws.com/');

/** Each planned UID of a teardown, with the letter that it claims for it. */
function fatesOf({ input, result }, runs) {
  const { inline, pagePrefix } = input.plan.contents;
  const pages = inline ? [{ input: { page: inline }, result }] : runs.filter(({ id }) => id.startsWith(pagePrefix));
  return pages.flatMap((page) => uidsIn(page.input.page).map((uid, index) => [uid, page.result?.fates?.[index]]));
}

function* untruthsIn(run, { runs, decisions: made }, timeline) {
  const { outcome, receipt, replacements = [] } = run.result;
  const { planned, deleted, replaced, left, unverified, released, changed = 0 } = receipt.counts;
  const wasGone = (uid) => timeline.endOf(uid)?.notBefore <= run.endedAt;
  const lastDecidedAt = Math.max(run.startedAt, ...receipt.decisions.map(({ at }) => Date.parse(at)));
  const wasLeft = (uid) => timeline.lifeOf(uid).length > 0 && !(timeline.endOf(uid)?.seenAt < lastDecidedAt);
  const wasReplaced = (uid) => {
    const end = timeline.endOf(uid);
    return (
      wasGone(uid) &&
      timeline.changes.some(
        ({ key, revision, notBefore }) => key === end.key && revision > end.revision && notBefore <= run.endedAt,
      )
    );
  };
  const wasEdited = (uid) => timeline.lifeOf(uid).some(({ author, before }) => before && author === PRODUCT);

  if (outcome === 'refused') return;
  if (planned !== deleted + replaced + left + unverified + changed)
    yield `its counts do not add up: ${JSON.stringify(receipt.counts)}`;
  if (outcome === 'clean' && released > 0) yield 'it is clean although it forced a release';

  if (run.type === 'teardown') {
    const fates = fatesOf(run, runs);
    const holds = { d: wasGone, r: wasReplaced, l: wasLeft, u: () => outcome === 'incomplete' };
    // An abort during an outage verifies nothing, and says so.
    const isBlind = outcome === 'incomplete' && unverified === planned;
    for (const [uid, fate] of isBlind ? [] : fates)
      if (!holds[fate]?.(uid)) yield `${uid} did not have the fate "${fate}"`;
    const counted = ['d', 'r', 'l'].map((letter) => fates.filter(([, fate]) => fate === letter).length);
    if (fates.length !== planned || counted.join() !== [deleted, replaced, left].join())
      yield 'its counts differ from its fates';
    if (left > 0 && outcome !== 'incomplete') yield `it is ${outcome} with ${left} left`;
  }
  for (const { uid, name } of receipt.replaced) if (!wasReplaced(uid)) yield `${name} was not replaced`;
  // A replacement that cannot read who holds the name says so, and names no UID.
  const isUnread = ({ name, uid }) =>
    uid === '' && replacements.some(({ object, state }) => object.name === name && state === 'unknown');
  for (const { object } of receipt.leftovers.filter(({ object }) => !isInAws(object) && !isUnread(object)))
    if (!wasLeft(object.uid)) yield `${object.name} was not left`;
  for (const { object, action } of (receipt.changes ?? []).filter(({ object }) => !isInAws(object)))
    if (!(action === 'deleted' ? wasGone : wasEdited)(object.uid)) yield `${object.name} was not ${action}`;
  for (const { object, state, oldUid } of replacements)
    if (['recreated', 'taken'].includes(state) && !wasReplaced(oldUid)) yield `${object.name} was not ${state}`;

  for (const { action, uids, finalizer } of receipt.decisions.filter(({ action }) =>
    ['release', 'skip'].includes(action),
  )) {
    if (!made.some((decision) => decision.action === action && uids.includes(decision.uid)))
      yield `nobody decided its ${action}`;
    const wasReleased = (uid) => timeline.lifeOf(uid).some((change) => removedIn(change).includes(finalizer));
    if (finalizer && !uids.every(wasReleased)) yield `${finalizer} was not released`;
  }
}

function* surprisesIn({ result, endedAt }, { outcomes, gone, left, otherChanges = 0 }, timeline) {
  const { outcome, receipt } = result;
  if (!outcomes.includes(outcome)) yield ['wrong-outcome', `it ended ${outcome}, not ${outcomes.join(' or ')}`];
  if (outcome === 'incomplete' && receipt.counts.unverified > 0) return;
  for (const uid of gone)
    if (!(timeline.endOf(uid)?.notBefore <= endedAt)) yield ['false-receipt', `it ended before ${uid} was gone`];
  const { deleted, replaced, changed = 0 } = receipt.counts;
  const ownsUp = receipt.unverified.some(({ what }) => what === 'whether the list of changes is complete');
  const done = gone.length + (outcome === 'clean' ? otherChanges : 0);
  if (deleted + replaced + changed < done && !ownsUp)
    yield ['false-receipt', `it counts fewer than ${done} as gone or changed`];
  const listed = receipt.leftovers.map(({ object }) => object.uid);
  for (const uid of left ?? []) if (!listed.includes(uid)) yield ['false-receipt', `it does not list ${uid} as left`];
}

/** Every receipt agrees with what happened by the time it was written, and with what its scenario arranged. */
export function* checkReceipts(evidence, timeline) {
  const ended = evidence.runs.filter(({ result }) => result?.receipt);
  for (const run of ended)
    for (const untruth of untruthsIn(run, evidence, timeline)) yield ['false-receipt', `${run.id}: ${untruth}`];
  for (const expectation of evidence.expectations) {
    const run = ended.find(({ id }) => id.includes(expectation.about));
    if (!run) yield ['unfinished', `there is no receipt for ${expectation.about}`];
    else for (const [kind, message] of surprisesIn(run, expectation, timeline)) yield [kind, `${run.id}: ${message}`];
  }
}
