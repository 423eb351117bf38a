const millisecondsOf = ({ seconds, nanos }) => Number(seconds) * 1000 + nanos / 1e6;
const timeOf = ({ eventTime }) => millisecondsOf(eventTime);
const parse = (payload) => payload && JSON.parse(Buffer.from(payload.data).toString() || 'null');

function leavesOf(value) {
  if (value instanceof Uint8Array) return [Buffer.from(value).toString()];
  if (typeof value === 'string') return [value];
  return value && typeof value === 'object' ? Object.values(value).flatMap(leavesOf) : [];
}

function plansIn(value) {
  if (!value || typeof value !== 'object') return [];
  return value.lanes && value.contents ? [value.contents] : Object.values(value).flatMap(plansIn);
}

/** The contents of each plan that a run gave to an activity. A prune or a cleanup makes its plans as it goes. */
function readPlans(events) {
  const inputs = events.flatMap((event) => event.activityTaskScheduledEventAttributes?.input?.payloads ?? []);
  return [...new Map(plansIn(inputs.map(parse)).map((plan) => [JSON.stringify(plan), plan])).values()];
}

/** What `status` would have said, each time that it changed. */
function readReports(events) {
  return events.flatMap((event) => {
    const memo =
      event.workflowExecutionStartedEventAttributes?.memo ??
      event.workflowPropertiesModifiedEventAttributes?.upsertedMemo;
    const report = parse(memo?.fields?.report);
    return report ? [{ at: timeOf(event), outcome: report.outcome }] : [];
  });
}

/**
 * The spans in which a task waited for a worker, or ran in vain. A history has only the last attempt of an activity,
 * so the earlier ones are part of the wait for it.
 */
function readDelays(events) {
  const byId = new Map(events.map((event) => [String(event.eventId), event]));
  return events.flatMap((event) => {
    const { scheduledEventId } =
      event.activityTaskStartedEventAttributes ??
      event.activityTaskFailedEventAttributes ??
      event.activityTaskTimedOutEventAttributes ??
      event.workflowTaskStartedEventAttributes ??
      event.workflowTaskTimedOutEventAttributes ??
      {};
    return scheduledEventId ? [{ from: timeOf(byId.get(String(scheduledEventId))), to: timeOf(event) }] : [];
  });
}

/** What the checker needs of one run's history. An open run is known up to `readAt`. */
export function summariseHistory(events, readAt) {
  const start = events[0].workflowExecutionStartedEventAttributes;
  const completion = events.at(-1).workflowExecutionCompletedEventAttributes;
  const isOpen = !Object.keys(events.at(-1)).some((key) =>
    /^workflowExecution(Completed|Failed|TimedOut|Canceled|Terminated|ContinuedAsNew)Event/.test(key),
  );
  return {
    ...(completion && { status: 'COMPLETED' }),
    firstRunId: start.firstExecutionRunId,
    startedAt: timeOf(events[0]),
    endedAt: isOpen ? readAt : timeOf(events.at(-1)),
    input: parse(start.input?.payloads?.[0]),
    result: parse(completion?.result?.payloads?.[0]),
    plans: readPlans(events),
    reports: readReports(events),
    delays: readDelays(events),
    // A worker's death shows as a timeout. A failure with a message comes from the workflow's own code.
    taskFailures: events.flatMap((event) => event.workflowTaskFailedEventAttributes?.failure?.message || []),
    text: leavesOf(events).join('\n'),
  };
}
