import { removedIn } from './finalizers.js';
import { workflowsIn } from './workflows.js';

const PERIODS = 3;

const overlap = (a, b) => ({ from: Math.max(a.from, b.from), to: Math.min(a.to, b.to) });
const isSpan = ({ from, to }) => from < to;
const seconds = (milliseconds) => `${Math.round(milliseconds / 1000)} s`;

/** How much of `span` none of `holes` covers. */
function lengthWithout(span, holes) {
  const inside = holes.map((hole) => overlap(hole, span)).filter(isSpan);
  let length = 0;
  let reached = span.from;
  for (const { from, to } of inside.sort((a, b) => a.from - b.from)) {
    length += Math.max(0, from - reached);
    reached = Math.max(reached, to);
  }
  return length + span.to - reached;
}

/** When a server or every worker was down. */
function downtimeIn({ outages, workers }) {
  const of = (name) => outages.filter(({ what }) => what === name);
  const noWorker = workers
    .map(of)
    .reduce((shared, own) => shared.flatMap((a) => own.map((b) => overlap(a, b))).filter(isSpan));
  return [...of('Temporal'), ...of('API server'), ...noWorker];
}

/**
 * When one workflow was cut off: from one of its objects, or because a task of its own was held up by an outage, as
 * when its worker died. Lapsed credentials are no outage, since they have to be reported.
 */
function cutOffIn({ outages }, { delays }, objects) {
  const isOwn = ({ name }) => objects.some(({ metadata }) => metadata.name === name);
  const general = outages.filter(({ what }) => what !== 'object' && what !== 'watcher');
  const own = outages.filter((outage) => outage.what === 'object' && isOwn(outage));
  return [...own, ...delays.filter((delay) => [...general, ...own].some((outage) => isSpan(overlap(delay, outage))))];
}

/** The spans in which a workflow was not reported as blocked, each cut wherever it made progress. */
function* silencesOf({ startedAt, endedAt, reports }, lives) {
  const progress = lives.flat().filter((change) => !change.after || removedIn(change).length > 0);
  const moments = [...reports, ...progress.map(({ seenAt }) => ({ at: seenAt }))]
    .filter(({ at }) => at >= startedAt && at <= endedAt)
    .sort((a, b) => a.at - b.at);
  let from = startedAt;
  let isBlocked = false;
  for (const { at, outcome } of moments) {
    if (outcome && (outcome === 'blocked') === isBlocked) continue;
    if (!isBlocked) yield { from, to: at };
    if (outcome) isBlocked = !isBlocked;
    from = at;
  }
  if (!isBlocked) yield { from, to: endedAt };
}

/**
 * The longest that each workflow neither moved nor was blocked while it could have run. One with a shorter
 * --stuck-after than the run's is not judged: on a loaded machine, three times that can pass in one round.
 */
export function longestStalls(evidence, timeline) {
  const downtime = downtimeIn(evidence);
  return workflowsIn(evidence)
    .filter(({ input }) => input?.timing?.stuckAfterMs >= evidence.stuckAfterMs)
    .map((workflow) => {
      const owed = workflow.duties.flatMap(({ uid, needs }) => [uid, ...needs.flatMap((need) => need.uid ?? [])]);
      const lives = [...workflow.planned, ...owed].map(timeline.lifeOf);
      const objects = lives.flatMap((life) => life[0]?.after ?? []);
      const holes = [...downtime, ...cutOffIn(evidence, workflow, objects)];
      const [longest] = [...silencesOf(workflow, lives)]
        .map((span) => ({ ...span, length: lengthWithout(span, holes) }))
        .sort((a, b) => b.length - a.length);
      return { id: workflow.id, ...longest, periods: longest.length / workflow.input.timing.stuckAfterMs };
    });
}

/** Whatever makes no progress is reported as blocked within three times --stuck-after. */
export function* checkStalls(evidence, timeline) {
  for (const { id, from, to, length, periods } of longestStalls(evidence, timeline)) {
    if (periods <= PERIODS) continue;
    const span = `${seconds(to - from)} from ${new Date(from).toISOString()}`;
    const upFor = `${seconds(length)} of them with everything up, or ${periods.toFixed(1)} times --stuck-after`;
    yield ['stuck-unreported', `${id} neither moved nor was blocked for ${span}: ${upFor}`];
  }
}
