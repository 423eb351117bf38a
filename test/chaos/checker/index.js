import { checkClean } from './clean.js';
import { checkDeletions } from './deletions.js';
import { checkEndings } from './endings.js';
import { checkFinalizers, removedIn } from './finalizers.js';
import { checkReceipts } from './receipts.js';
import { checkSecrets } from './secrets.js';
import { checkStalls, longestStalls } from './stalls.js';
import { beginsDeletion, createTimeline, PRODUCT } from './timeline.js';

const CHECKS = [checkDeletions, checkFinalizers, checkEndings, checkStalls, checkClean, checkReceipts, checkSecrets];

/** A pure function from the evidence of a run to its violations, and to how much it had to look at. */
export function judge(evidence) {
  const timeline = createTimeline(evidence);
  const edits = timeline.changes.filter(({ author }) => author === PRODUCT);
  return {
    violations: CHECKS.flatMap((check) => [...check(evidence, timeline)]).map(([kind, message]) => ({ kind, message })),
    stalls: longestStalls(evidence, timeline),
    checked: {
      'stored changes': timeline.changes.length,
      deletions: timeline.changes.filter(beginsDeletion).length,
      'releases by the product': edits.flatMap(removedIn).length,
      'writes cut off by a kill': timeline.cutRequests,
      'AWS calls': evidence.awsCalls.length,
      'MB of histories and logs': Math.round(evidence.texts.reduce((sum, { text }) => sum + text.length, 0) / 1e6),
    },
  };
}
