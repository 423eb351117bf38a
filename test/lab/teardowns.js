import { Hopeless, until } from './until.js';

const isOpen = ({ outcome }) => outcome === 'running' || outcome === 'blocked';

/** Starts a teardown without following it, and returns its ID. `args` are the targets and flags of `delete`. */
export async function startTeardown(lab, args, options) {
  const result = await lab.teardown(['delete', ...args, '--yes', '--no-wait', '-o', 'json'], options);
  if (result.code !== 0) throw new Error(`delete exited with ${result.code}\n${result.stdout}${result.stderr}`);
  return result.json.id;
}

/** The ID that a running `delete` command has started or attached to. */
export async function announcedId(command) {
  const [, id] = await command.waitForOutput(/(?:Started|Attached to) (delete:[\w.:-]+)/);
  return id;
}

/** What `status -o json` would print, at a fraction of the cost. */
export async function readReport(lab, id) {
  const { memo } = await lab.temporalClient().workflow.getHandle(id).describe();
  return memo.report;
}

/** Waits for a report that satisfies `condition`, and returns it. */
export function untilReport(lab, id, description, condition, options) {
  let last;
  const check = async () => {
    last = await readReport(lab, id);
    if (condition(last)) return last;
    if (!isOpen(last)) throw new Hopeless('the teardown has ended');
  };
  return until(description, check, options).catch((cause) => {
    throw new Error(`${cause.message}\nLast report: ${JSON.stringify(last, null, 1)?.slice(0, 6000)}`, { cause });
  });
}

/** Without a `cause`, any blocker will do. */
export function untilBlocked(lab, id, cause, options) {
  const isBlocked = ({ outcome, blockers }) =>
    outcome === 'blocked' && blockers.some((blocker) => !cause || blocker.cause === cause);
  return untilReport(lab, id, `${id} to be blocked by ${cause ?? 'anything'}`, isBlocked, options);
}

/** Returns the final report once the workflow has closed. */
export async function untilEnded(lab, id, options) {
  const report = await untilReport(lab, id, `${id} to end`, (current) => !isOpen(current), options);
  const handle = lab.temporalClient().workflow.getHandle(id);
  await until(`${id} to close`, async () => (await handle.describe()).status.name !== 'RUNNING');
  return report;
}

/** The history of each run of a workflow, first run first. */
export async function histories(lab, id) {
  const runs = [];
  let runId;
  do {
    const history = await lab.temporalClient().workflow.getHandle(id, runId).fetchHistory();
    runs.unshift(history);
    runId = history.events[0].workflowExecutionStartedEventAttributes.continuedExecutionRunId;
  } while (runId);
  return runs;
}

/** Every run of a workflow as text, with its payloads decoded, for searching. */
export async function historyText(lab, id) {
  const textOf = (value) => {
    if (value instanceof Uint8Array) return Buffer.from(value).toString();
    return value && typeof value === 'object' ? Object.values(value).map(textOf).join('\n') : String(value);
  };
  return textOf(await histories(lab, id));
}

/** The writes that the API server has seen from the product, oldest first. A dry-run DELETE looks like a real one. */
export function productWrites(lab, namespace) {
  return lab
    .audit()
    .filter(({ userAgent, objectRef }) => userAgent?.startsWith('durable-teardown') && objectRef)
    .filter(({ objectRef }) => !objectRef.resource.endsWith('reviews'))
    .map(({ verb, objectRef, responseStatus, requestURI }) => ({
      verb,
      ...objectRef,
      code: responseStatus.code,
      dryRun: requestURI.includes('dryRun'),
    }))
    .filter((write) => !namespace || write.namespace === namespace);
}
