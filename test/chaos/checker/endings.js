import { roleOf } from '../roles.js';
import { isStagedSecret } from './deletions.js';
import { describe } from './timeline.js';

/** Once the faults had stopped, everything finished and left nothing behind. */
export function* checkEndings({ unfinished, crashes, runs, accounts, complaints }, { survivors }) {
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

  for (const object of survivors) {
    const isUntoldCopy = isStagedSecret(object) && !complaints.some((text) => text.includes(object.metadata.name));
    if (roleOf(object) === 'doomed' || isUntoldCopy) yield ['leaked', describe(object)];
  }
  for (const { id, doomed, remaining } of accounts) {
    for (const principal of doomed) if (remaining.includes(principal)) yield ['leaked', `${principal} in ${id}`];
  }
}
