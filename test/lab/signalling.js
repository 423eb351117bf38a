import { createRequire } from 'node:module';
import { fileURLToPath } from 'node:url';
import * as make from './fixtures.js';
import { histories, untilBlocked } from './teardowns.js';

const require = createRequire(import.meta.url);
const inDist = (path) => fileURLToPath(new URL(`../../dist/${path}`, import.meta.url));

/** No controller ever removes it. */
export const HOLD = 'nobody.example.org/hold';

/** A new namespace with `count` ConfigMaps that carry `finalizers`. */
export async function createHeld(lab, { count = 1, finalizers = [HOLD] } = {}) {
  const ns = make.uniqueName('held');
  const manifests = Array.from({ length: count }, (_, i) => make.configMap(ns, `held-${i}`, { finalizers }));
  const [, ...objects] = await lab.kube.createAll([make.namespace(ns), ...manifests]);
  return { ns, objects };
}

/** Starts a teardown of live `objects` as `delete` does, but with timings that no flag sets. Returns its ID. */
export async function startDirectly(lab, objects, timing) {
  const [{ openCluster, readConfig }, { parseTargets }, { makePlan, planOptions }] = await inTurn(
    ['cluster', 'targets/index', 'plan'].map((name) => `starters/requests/${name}.js`),
  );
  const [{ startTeardown }, { DEFAULT_TIMING }, { clusterQueue }] = await inTurn([
    'clients/temporal/start.js',
    'model/execution/protocol.js',
    'model/execution/ids.js',
  ]);
  const flags = { kubeconfig: lab.kubeconfig, namespace: objects[0].metadata.namespace };
  const cluster = await openCluster(flags, await readConfig({}));
  const words = objects.map(({ kind, metadata }) => `${kind}/${metadata.name}`);
  const findTargets = await parseTargets(words, flags);
  const targets = await findTargets(cluster);
  const { label: target, kinds, namespaces } = targets;
  const id = make.uniqueName('delete:direct');
  const plan = await makePlan(cluster, targets, flags, false);
  await startTeardown(lab.temporalClient(), { id, taskQueue: clusterQueue(lab.clusterId) }, plan, {
    subject: { target, cluster: lab.clusterId, kinds, namespaces },
    options: planOptions(flags, cluster),
    permits: [],
    timing: { ...DEFAULT_TIMING, stuckAfterMs: 300, settleMs: 100, ...timing },
  });
  return id;
}

// Jest cannot link two module graphs that share a module at the same time.
let loading = Promise.resolve();
async function inTurn(paths) {
  const modules = [];
  for (const path of paths) modules.push(await (loading = loading.then(() => import(inDist(path)))));
  return modules;
}

/** A teardown of new held ConfigMaps that is already blocked. */
export async function startBlocked(lab, { timing, ...options } = {}) {
  const { ns, objects } = await createHeld(lab, options);
  const id = await startDirectly(lab, objects, timing);
  const report = await untilBlocked(lab, id, 'finalizer-pending');
  return { ns, objects, id, report, handle: lab.temporalClient().workflow.getHandle(id) };
}

/** Sends a signal with the real temporal CLI. Each of `inputs` is one JSON argument. */
export async function signal(lab, id, name, ...inputs) {
  const flags = inputs.flatMap((input) => ['--input', JSON.stringify(input)]);
  const { code, stderr } = await lab.temporal(['workflow', 'signal', '--workflow-id', id, '--name', name, ...flags]);
  if (code !== 0) throw new Error(`temporal workflow signal exited with ${code}\n${stderr}`);
}

export const finalizersOf = async (lab, object) => (await lab.kube.get(object))?.metadata.finalizers;

export const eventsOf = (history, kind) => history.events.filter((event) => event[`${kind}EventAttributes`]);

export const summaryOf = ({ userMetadata }) =>
  userMetadata?.summary && JSON.parse(Buffer.from(userMetadata.summary.data));

/** The "current details" that the Web UI shows. */
export async function currentDetails(lab, id) {
  const { queryResult } = await lab.temporalClient().workflowService.queryWorkflow({
    namespace: 'default',
    execution: { workflowId: id },
    query: { queryType: '__temporal_workflow_metadata' },
  });
  return JSON.parse(Buffer.from(queryResult.payloads[0].data)).currentDetails;
}

/** Replays every run of every teardown in the lab against the built bundle. Returns how many, and what went wrong. */
export async function replayAll(lab) {
  const { DefaultLogger, Runtime, Worker } = require('@temporalio/worker');
  Runtime.install({ logger: new DefaultLogger('ERROR') });
  const ids = new Set();
  for await (const { workflowId } of lab.temporalClient().workflow.list()) ids.add(workflowId);
  const runs = [];
  for (const workflowId of ids)
    runs.push(...(await histories(lab, workflowId)).map((history) => ({ workflowId, history })));

  const failures = runs.flatMap(({ workflowId, history }) =>
    eventsOf(history, 'workflowTaskFailed')
      .map(({ workflowTaskFailedEventAttributes: { failure } }) => failure?.message)
      // A signal that arrives as a run ends makes the server ask for that task again.
      .filter((message) => !message?.includes('UnhandledCommand'))
      .map((message) => `${workflowId}: ${message}`),
  );
  const sinks = { lifecycle: { announce: { fn() {} } } };
  const options = { workflowBundle: { codePath: inDist('workflow-bundle.js') }, sinks };
  for await (const { workflowId, error } of Worker.runReplayHistories(options, runs)) {
    if (error) failures.push(`${workflowId}: ${error.message}`);
  }
  return { runs: runs.length, failures };
}
