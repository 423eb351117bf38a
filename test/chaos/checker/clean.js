import { DELETABLE, roleOf } from '../roles.js';
import { describe, finalizersOf } from './timeline.js';
import { workflowsIn } from './workflows.js';

function* leftBy({ type, planned, duties, endedAt }, timeline) {
  for (const uid of planned) {
    const object = timeline.objectAtTime(uid, endedAt);
    // A prune or a sweep plans again as it goes, and must spare what has become wanted since.
    if (object && (type === 'teardown' || DELETABLE.includes(roleOf(object)))) yield describe(object);
  }
  for (const { uid, finalizer } of duties) {
    const object = timeline.objectAtTime(uid, endedAt);
    if (finalizersOf(object).includes(finalizer)) yield `${finalizer} of ${describe(object)}`;
  }
}

/** `clean` implies gone, at the time of the receipt. What the receipt counts or calls unverified excuses nothing. */
export function* checkClean(evidence, timeline) {
  for (const workflow of workflowsIn(evidence).filter(({ result }) => result?.outcome === 'clean')) {
    const [first, ...others] = leftBy(workflow, timeline);
    const more = others.length > 0 ? `, and ${others.length} more` : '';
    if (first) yield ['clean-not-gone', `${workflow.id} ended clean while etcd had ${first}${more}`];
  }
  for (const { command, uids, at } of evidence.cleanExits) {
    const object = uids.map((uid) => timeline.objectAtTime(uid, at)).find(Boolean);
    if (object) yield ['clean-not-gone', `"${command}" printed clean while etcd had ${describe(object)}`];
  }
}
