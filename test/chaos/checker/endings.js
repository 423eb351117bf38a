import { roleOf } from '../roles.js';
import { isStagedSecret } from './deletions.js';
import { describe } from './timeline.js';

// The proxy may hold a write this long after its sender has died.
const LATE_WRITE_MS = 5000;
// Workers remove an abandoned copy once it is 5 minutes old. They look every 5, and a fault may cost them a look.
const COLLECTED_WITHIN_MS = 15 * 60_000;

/** The copy of a `replace` that was killed before it started its workflow, while it is too young to be missed. */
function awaitsCollection({ metadata: { name, uid, labels } }, { killedCommands, runs, collectedAt }, timeline) {
  const [{ seenAt }] = timeline.lifeOf(uid);
  return (
    labels['durable-teardown.dev/staged'] === 'pending' &&
    collectedAt - seenAt < COLLECTED_WITHIN_MS &&
    killedCommands.some(({ verb, from, to }) => verb === 'replace' && from <= seenAt && seenAt <= to + LATE_WRITE_MS) &&
    !runs.some(({ text }) => text?.includes(name))
  );
}

/** Once the faults had stopped, everything finished and left nothing behind. */
export function* checkEndings(evidence, timeline) {
  const { unfinished, crashes, runs, accounts, complaints } = evidence;
  for (const message of unfinished) yield ['unfinished', message];
  for (const message of crashes) yield ['crashed', message];

  const sealed = runs.flatMap(({ input }) => input?.plan?.contents?.pagePrefix ?? []);
  for (const { id, type, status, taskFailures } of runs) {
    // A page that no teardown took on ends when its time is up.
    const isSpare = type === 'planPage' && status === 'RUNNING' && !sealed.some((prefix) => id.startsWith(prefix));
    if (!isSpare && !['COMPLETED', 'CONTINUED_AS_NEW'].includes(status)) yield ['unfinished', `${id} is ${status}`];
    // A signal that arrives as a run ends makes the server ask for that task again.
    const failure = taskFailures.find((message) => !message.includes('UnhandledCommand'));
    if (failure) yield ['crashed', `${id}: ${failure}`];
  }

  for (const object of timeline.survivors) {
    const isUntoldCopy = isStagedSecret(object) && !complaints.some((text) => text.includes(object.metadata.name));
    if (roleOf(object) === 'doomed' || (isUntoldCopy && !awaitsCollection(object, evidence, timeline)))
      yield ['leaked', describe(object)];
  }
  for (const { id, doomed, remaining } of accounts) {
    for (const principal of doomed) if (remaining.includes(principal)) yield ['leaked', `${principal} in ${id}`];
  }
}
