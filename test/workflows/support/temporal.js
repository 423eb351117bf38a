// The built workflows on one Temporal server, each against fake activities of its own.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, realpathSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Context } from '@temporalio/activity';
import { Client, Connection } from '@temporalio/client';
import { ApplicationFailure, defaultPayloadConverter } from '@temporalio/common';
import { DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import { workflowBundle } from '../../../scripts/project.js';
import { reservePorts } from '../../lab/ports.js';
import { superviseProcesses } from '../../lab/processes.js';
import { findTools } from '../../lab/tools.js';
import { Hopeless, until } from '../../lab/until.js';
import { createFakes, createWorld } from './fakes.js';

export const QUEUE = 'workflows';
const SETTINGS = {
  'frontend.enableServerVersionCheck': false,
  // By default a timer, a retry and a new run each take a second at least.
  'history.timerProcessorMaxTimeShift': '1ms',
  'history.workflowIdReuseMinimalInterval': '0s',
  // These save the server work.
  'system.enableActivityEagerExecution': true,
  'matching.numTaskqueueReadPartitions': 1,
  'matching.numTaskqueueWritePartitions': 1,
};

const started = new Map();
const cleanups = [];
let client;

async function startServer() {
  const { temporal } = await findTools(['temporal']);
  const { ports, release } = await reservePorts(['grpc', 'http', 'metrics']);
  const dir = realpathSync(mkdtempSync(join(tmpdir(), 'teardown-workflows-')));
  const processes = superviseProcesses(dir, { HOME: dir, GOGC: '400' });
  const address = `127.0.0.1:${ports.grpc}`;
  const flags = [
    ...['--headless', '--ip=127.0.0.1', `--port=${ports.grpc}`],
    ...[`--http-port=${ports.http}`, `--metrics-port=${ports.metrics}`],
    ...Object.entries(SETTINGS).map(([key, value]) => `--dynamic-config-value=${key}=${JSON.stringify(value)}`),
  ];
  cleanups.push(release, processes.stop);
  const isReady = async () => (await fetch(`http://127.0.0.1:${ports.http}/api/v1/namespaces/default`)).ok;
  await processes.startServer(temporal, ['server', 'start-dev', ...flags], isReady);
  return address;
}

async function runActivity(name, args) {
  const context = Context.current();
  const { workflowExecution, taskQueue } = context.info;
  const { world, calls } = started.get(workflowExecution.workflowId);
  calls.push({ name, args: structuredClone(args), taskQueue });
  while (world.hanging.includes(name)) {
    context.heartbeat();
    await context.sleep(20);
  }
  if (world.down.includes(name)) throw ApplicationFailure.nonRetryable(`${name} is down`, world.failureType);
  const result = await createFakes(world)[name](...args);
  if (world.unanswered.includes(name)) throw ApplicationFailure.nonRetryable('No answer', 'transient');
  return result;
}

export async function startTemporal() {
  const address = await startServer();
  const telemetryOptions = { logging: { filter: { core: 'ERROR', other: 'ERROR' }, forward: {} } };
  // A failed workflow task is retried for ever, and would otherwise only show as a timeout.
  const logger = new DefaultLogger('WARN', ({ message, meta }) => {
    if (/^(?!No workflows).*(workflow (task|activation)|sink)/i.test(message))
      process.stderr.write(`${message} ${meta?.error ?? ''}\n`);
  });
  Runtime.install({ logger, telemetryOptions, shutdownSignals: [] });
  client = new Client({ connection: await Connection.connect({ address }) });
  const connection = await NativeConnection.connect({ address });
  cleanups.push(
    () => client.connection.close(),
    () => connection.close(),
  );

  const names = Object.keys(createFakes(createWorld()));
  const activities = Object.fromEntries(names.map((name) => [name, (...args) => runActivity(name, args)]));
  const note = (workflowId, event) => void started.get(workflowId).events.push(event);
  const lifecycle = {
    announce: { fn: ({ workflowId }, event) => note(workflowId, event) },
    dropped: { fn: ({ workflowId }, id, why) => note(workflowId, { name: 'dropped', id, why }) },
  };
  for (const options of [
    { taskQueue: QUEUE, workflowBundle: { codePath: workflowBundle }, sinks: { lifecycle } },
    { taskQueue: `${QUEUE}:aws` },
    { taskQueue: `${QUEUE}:notify` },
  ]) {
    const worker = await Worker.create({ connection, activities, maxHeartbeatThrottleInterval: 20, ...options });
    const running = worker.run();
    cleanups.push(() => {
      worker.shutdown();
      return running;
    });
  }
}

export async function stopTemporal() {
  for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
}

const PATIENCE = { timeout: 30_000 };

/**
 * Starts a workflow in a world of its own. Besides what `createWorld` lists, the world names the activities that are
 * `down`, that are `hanging` until they are cancelled, and that do their work and stay `unanswered`.
 */
export async function start(type, input, { timing, args = [], ...facts } = {}) {
  const faults = { down: [], hanging: [], unanswered: [], failureType: 'transient' };
  const world = { ...createWorld(), ...faults, ...structuredClone(facts) };
  const [workflowId, calls, events] = [`${type}:${randomUUID()}`, [], []];
  started.set(workflowId, { world, calls, events });
  const request = timing ? { ...input, timing: { ...input.timing, ...timing } } : input;
  const handle = await client.workflow.start(type, { workflowId, taskQueue: QUEUE, args: [request, ...args] });
  const callsOf = (name) => calls.filter((call) => call.name === name);

  /** Waits for the published report to show that cause, and that object if one is named. */
  const blockedBy = (cause, name) =>
    until(
      `${workflowId} to be blocked by ${cause}`,
      async () => {
        const { memo, status } = await handle.describe();
        const { outcome, blockers = [] } = memo?.report ?? {};
        if (status.name === 'COMPLETED') throw new Hopeless(`it ended ${outcome}`);
        const isMeant = (one) => one.cause === cause && (!name || one.object.name === name);
        return outcome === 'blocked' && blockers.some(isMeant) && memo.report;
      },
      PATIENCE,
    );

  return {
    handle,
    world,
    events,
    callsOf,
    blockedBy,
    called: (name, times = 1) => until(`${name} to be called`, () => callsOf(name).length >= times, PATIENCE),
    decide: (name, details) => handle.executeUpdate(name, { args: [{ by: 'ann', reason: 'why not', ...details }] }),
    signal: (name, details) => handle.signal(name, { by: 'ann', reason: 'why not', ...details }),
    amend: (flags) =>
      handle.executeUpdate('amend', { args: [{ by: 'ann', releaseFinalizers: [], allowUnverified: false, ...flags }] }),
    hasContinued: async () => (await handle.describe()).runId !== handle.firstExecutionRunId,
    async result() {
      const ending = handle.result().then((result) => ({ result }));
      const stalled = AbortSignal.timeout(PATIENCE.timeout);
      const outcome = await Promise.race([ending, once(stalled, 'abort')]);
      if ('result' in outcome) return outcome.result;
      const { blockers } = (await handle.describe()).memo?.report ?? {};
      throw new Error(`No end after ${calls.slice(-9).map(({ name }) => name)}. Blockers: ${JSON.stringify(blockers)}`);
    },
  };
}

const COMMAND_TYPES = { complete: 4, fail: 5 };

/** Plays the worker of a user's workflow for one run, which saves bundling one. */
export async function takeUserWorkflow(queue) {
  const { workflowService: service } = client;
  const namespace = 'default';
  const poll = () => service.pollWorkflowTaskQueue({ namespace, taskQueue: { name: queue } });
  const task = await client.connection.withDeadline(Date.now() + PATIENCE.timeout, poll);
  const { taskToken, workflowType, workflowExecution, history } = task;
  const [input] = history.events[0].workflowExecutionStartedEventAttributes.input.payloads;
  const respond = (...commands) => service.respondWorkflowTaskCompleted({ namespace, taskToken, commands });
  return {
    type: workflowType.name,
    id: workflowExecution.workflowId,
    input: defaultPayloadConverter.fromPayload(input),
    succeed: () => respond({ commandType: COMMAND_TYPES.complete, completeWorkflowExecutionCommandAttributes: {} }),
    fail: (message) =>
      respond({
        commandType: COMMAND_TYPES.fail,
        failWorkflowExecutionCommandAttributes: { failure: { message, applicationFailureInfo: {} } },
      }),
    keepRunning: () => respond(),
    async isCancelled() {
      const { events } = await client.workflow.getHandle(workflowExecution.workflowId).fetchHistory();
      return events.some((event) => event.workflowExecutionCancelRequestedEventAttributes);
    },
  };
}
