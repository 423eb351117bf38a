import { chmodSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { ApplicationFailure, defaultFailureConverter, defaultPayloadConverter } from '@temporalio/common';
import { guardActivities } from '../../dist/workers/local/owner/activities.js';
import { encode } from '../../dist/workers/local/owner/claims.js';
import { allowSchedules, proveRequests } from '../../dist/workers/local/owner/client.js';
import { openOwner } from '../../dist/workers/local/owner/key.js';
import { guardWorkflows } from '../../dist/workers/local/owner/workflows.js';
import { directoryOf } from './support/scratch.js';

const INFO = { workflowId: 'id', workflowType: 'teardown', taskQueue: 'teardown:c', runId: 'run' };
const ARGS = [{ plan: 'confirmed' }];
let state, owner;
beforeEach(() => {
  state = directoryOf({});
  owner = openOwner(state, false);
});

/** One activation of a run. Returns its jobs as the sandbox got them, and the commands as the server gets them. */
async function activate(jobs, { commands = [], allowPlainSignals = false, isReplaying = false, ...changes } = {}) {
  const sandbox = { createWorkflow: async () => ({ activate: async () => ({ successful: { commands } }) }) };
  const client = { workflow: { getHandle: () => ({ terminate: async () => {} }) } };
  const info = { ...INFO, originalExecutionRunId: changes.runId ?? INFO.runId, startTime: new Date(), ...changes };
  const run = await guardWorkflows(sandbox, owner, { allowPlainSignals }, client).createWorkflow({ info });
  await run.activate({ jobs, isReplaying });
  return { job: jobs[0], command: commands[0] };
}

const isStarted = (headers, changes, args = ARGS) =>
  activate([{ initializeWorkflow: { headers, arguments: encode(args) } }], changes).then(
    () => true,
    (error) => (expect(error.message).toMatch(/In local mode/), false),
  );

async function startHeaders(signer = owner) {
  let headers;
  await proveRequests(signer).startWithDetails(
    { workflowType: INFO.workflowType, options: { ...INFO, args: ARGS }, headers: {} },
    async (input) => (({ headers } = input), { runId: INFO.runId }),
  );
  return headers;
}

test('the key is private, stays the same, and is refused once others may read it', () => {
  const file = join(state, 'owner/key.json');
  expect([join(state, 'owner'), file].map((path) => statSync(path).mode & 0o777)).toEqual([0o700, 0o600]);
  expect(openOwner(state, true).prove(['x'])).toBe(owner.prove(['x']));
  expect(openOwner(state, true).predatesKey(1)).toBe(false);
  chmodSync(file, 0o644);
  expect(() => openOwner(state, true)).toThrow(/key\.json must be yours and closed/);
});

test("a start's proof is good for its own run, and for nothing else", async () => {
  const headers = await startHeaders();
  expect([await isStarted(headers), await isStarted(headers)]).toEqual([true, true]);
  for (const field of ['runId', 'originalExecutionRunId', 'workflowId', 'workflowType', 'taskQueue'])
    expect([field, await isStarted(headers, { [field]: 'other' })]).toEqual([field, false]);
  expect(await isStarted(headers, {}, [{ plan: 'other' }])).toBe(false);
  expect(await isStarted(await startHeaders(openOwner(directoryOf({}), false)))).toBe(false);
  expect(await isStarted(undefined)).toBe(false);
});

test('a run continues only from the run that handed on its state', async () => {
  const { command } = await activate([], {
    commands: [{ continueAsNewWorkflowExecution: { arguments: encode(ARGS) } }],
  });
  const { headers } = command.continueAsNewWorkflowExecution;
  const next = { runId: 'next', continuedFromExecutionRunId: 'run' };
  expect(await isStarted(headers, next)).toBe(true);
  expect(await isStarted(headers, next, [{ plan: 'other' }])).toBe(false);
  expect(await isStarted(headers, { ...next, continuedFromExecutionRunId: 'later' })).toBe(false);
  expect(await isStarted(headers, { runId: 'fresh' })).toBe(false);
});

test('a Schedule starts runs while the config has it, and those that have begun go on', async () => {
  const run = (runId) => ({ runId, workflowId: 'prune:shop:c-2026-01-01T00:00:00Z' });
  allowSchedules(owner, 'c', [{ name: 'prune:shop', workflowType: 'teardown', request: ARGS[0] }]);
  expect([await isStarted({}, run('a')), await isStarted({}, run('b'), [{}])]).toEqual([true, false]);
  allowSchedules(owner, 'c', []);
  expect([await isStarted({}, run('a')), await isStarted({}, run('c'))]).toEqual([true, false]);
});

test('runs from before the key need no proof, until none of them is open', async () => {
  state = directoryOf({});
  const { now } = Date;
  Date.now = () => 2000;
  openOwner(state, true);
  Date.now = now;
  for (const [open, trusted] of [
    [1, true],
    [0, false],
  ]) {
    await openOwner(state, true).retireOldRuns(async () => open);
    owner = openOwner(state, true);
    expect(await isStarted({}, { startTime: new Date(1000) })).toBe(trusted);
    expect(await isStarted({}, { startTime: new Date(3000) })).toBe(false);
  }
});

test("an update's proof is good for one run, name and input", async () => {
  const input = { workflowExecution: INFO, updateName: 'amend', args: ARGS, headers: {}, options: {} };
  const { headers, options } = await proveRequests(owner).startUpdate(input, async (signed) => signed);
  const nameOf = async (update, changes) => {
    const doUpdate = { id: options.updateId, name: 'amend', input: encode(ARGS), headers, ...update };
    return (await activate([{ doUpdate }], changes)).job.doUpdate.name;
  };
  expect([await nameOf(), await nameOf()]).toEqual(['amend', 'amend']);
  expect(await nameOf({ name: 'skip' })).toBe('refused:skip');
  for (const [update, changes] of [
    [{ id: 'again' }],
    [{ input: [] }],
    [{}, { runId: 'later' }],
    [{ headers: {} }, { allowPlainSignals: true }],
  ])
    expect(await nameOf(update, changes)).toBe('refused:amend');
});

test('a plain signal keeps its verdict on replay, whatever the worker allows', async () => {
  const nameOf = async (changes) =>
    (await activate([{ signalWorkflow: { signalName: 'skip' } }], changes)).job.signalWorkflow.signalName;
  expect(await nameOf()).toBe('refused:skip');
  expect(await nameOf({ allowPlainSignals: true, isReplaying: true })).toBe('refused:skip');
  expect(await nameOf({ allowPlainSignals: true })).toBe('skip');
  expect(await nameOf({ isReplaying: true })).toBe('skip');
  expect(await nameOf({ runId: 'later' })).toBe('refused:skip');
});

describe('an activity', () => {
  const CALL = { activityId: '1', activityType: 'releaseFinalizer', taskQueue: INFO.taskQueue };
  async function execute(work, { args = ARGS, ...changes } = {}) {
    const { command } = await activate([], { commands: [{ scheduleActivity: { ...CALL, arguments: encode(ARGS) } }] });
    const context = {
      info: { ...CALL, workflowExecution: INFO, ...changes },
      heartbeat: (details) => beats.push(details),
    };
    const { inbound } = guardActivities(owner)(context);
    return inbound.execute({ args, headers: command.scheduleActivity.headers }, async () => work(context));
  }
  const beats = [];
  const answer = async (result, seq = 1) =>
    (await activate([{ resolveActivity: { seq, result } }])).job.resolveActivity.result;
  const typeOf = ({ failed }) => failed?.failure.cause.applicationFailureInfo.type;

  test('runs only as its workflow asked for it', async () => {
    const changes = [
      { args: [{}] },
      { activityId: '2' },
      { activityType: 'other' },
      { taskQueue: 'other' },
      { workflowExecution: { runId: 'later' } },
    ];
    for (const change of changes) await expect(execute(() => 'ran', change)).rejects.toThrow(/did not ask/);
  });

  test("is unanswered unless its result is the worker's own", async () => {
    const result = defaultPayloadConverter.toPayload(await execute(() => ({ gone: false })));
    expect(defaultPayloadConverter.fromPayload((await answer({ completed: { result } })).completed.result)).toEqual({
      gone: false,
    });
    const [{ data }] = encode([{ gone: true }]);
    expect(typeOf(await answer({ completed: { result: { ...result, data } } }))).toBe('unanswered');
    expect(typeOf(await answer({ completed: { result } }, 2))).toBe('unanswered');
    expect(typeOf(await answer({ completed: {} }))).toBe('unanswered');
  });

  test("is unanswered unless its failure is the worker's own", async () => {
    const error = ApplicationFailure.create({ type: 'forbidden', details: ['tally'] });
    const failed = (thrown) => ({
      failed: { failure: { cause: defaultFailureConverter.errorToFailure(thrown, defaultPayloadConverter) } },
    });
    expect(typeOf(await answer(failed(error)))).toBe('unanswered');
    const own = await answer(failed(await execute(() => Promise.reject(error)).catch((thrown) => thrown)));
    expect(own.failed.failure.cause.applicationFailureInfo).toMatchObject({
      type: 'forbidden',
      details: { payloads: encode(['tally']) },
    });
  });

  test("goes on only from a heartbeat of the worker's own", async () => {
    await execute((context) => context.heartbeat({ deleted: 1 }));
    const seen = [];
    for (const heartbeatDetails of [beats[0], { ...beats[0], deleted: 9 }, { deleted: 9 }])
      await execute(({ info }) => seen.push(info.heartbeatDetails), { heartbeatDetails });
    expect(seen).toEqual([{ deleted: 1 }, undefined, undefined]);
  });
});
