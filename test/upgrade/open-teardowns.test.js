// The last release opens teardowns, and today's build finishes them. See docs/upgrades.md.
import { readdirSync } from 'node:fs';
import pLimit from 'p-limit';
import { inRoot, readJson } from '../../scripts/project.js';
import { CLI, startLab, until } from '../lab/index.js';
import { eventsOf } from '../lab/signalling.js';
import { startWatcher } from '../lab/watching.js';
import { COMMAND_SCENES, prepareLocal, startUp, UP_SCENES } from './local-scenes.js';
import { findRelease } from './release.js';
import { prepareServer, SERVER_SCENES } from './server-scenes.js';
import { buildOf, installTenants, listWorkflows } from './steps.js';

const OPEN = "ExecutionStatus = 'Running'";
const LOCAL = { TEMPORAL_ADDRESS: undefined };

let release;
let lab;
let typesLeftOpen;
const opened = new Map();

async function open(scenes, old, setting) {
  await pLimit(4).map(Object.entries(scenes), async ([name, scene]) => opened.set(name, await scene(old, setting)));
}

async function stop(command) {
  expect(await command.kill()).toMatchObject({ code: 0 });
}

function startServices(build, { config, receiver }) {
  const worker = build.spawnTeardown(['worker', '--config', config], { env: { TEARDOWN_WEBHOOK_URL: receiver.url } });
  return Promise.all([worker.waitForOutput(/worker ready/).then(() => worker), startWatcher(build, config)]);
}

async function upgradeServer() {
  const [old, today] = [release.cli, CLI].map((cli) => buildOf(lab, cli));
  const setting = await prepareServer(lab, release);
  const services = await startServices(old, setting);
  await open(SERVER_SCENES, old, setting);
  await Promise.all(services.map(stop));
  typesLeftOpen = (await listWorkflows(lab.temporalClient(), OPEN)).map(({ type }) => type);
  for (const name of Object.keys(SERVER_SCENES)) await opened.get(name).meanwhile?.();
  expect((await today.teardown(['config', 'check', setting.config])).code).toBe(0);
  await startServices(today, setting);
  return today;
}

async function openLocally() {
  const old = buildOf(lab, release.cli, LOCAL);
  const setting = await prepareLocal(lab);
  await open(COMMAND_SCENES, old);
  const hosted = await startUp(old, setting.config);
  await open(UP_SCENES, hosted, setting);
  await stop(hosted.up);
  return { ...buildOf(lab, CLI, LOCAL), config: setting.config };
}

let server;
let local;

beforeAll(async () => {
  release = await findRelease();
}, 900_000);
afterAll(() => lab?.stop());

function finishEach(scenes, today) {
  test.concurrent.each(Object.keys(scenes))('%s', (name) => opened.get(name).finish(today()));
}

/** Waits until nothing is open. A failed workflow task is retried, so an outcome alone would not show it. */
async function faultsOf(client) {
  await until('every workflow to close', async () => {
    const ids = (await listWorkflows(client, OPEN)).map(({ workflowId }) => workflowId);
    if (ids.length > 0) throw new Error(`Still open: ${ids.join(', ')}`);
    return true;
  });
  const faults = [];
  for (const { workflowId, runId, status } of await listWorkflows(client)) {
    if (!['COMPLETED', 'CONTINUED_AS_NEW'].includes(status.name)) faults.push(`${workflowId}: ${status.name}`);
    const history = await client.workflow.getHandle(workflowId, runId).fetchHistory();
    for (const { workflowTaskFailedEventAttributes: task } of eventsOf(history, 'workflowTaskFailed'))
      faults.push(`${workflowId}: ${task.failure?.message}`);
  }
  // A signal that arrives as a run ends makes the server ask for that task again.
  return faults.filter((fault) => !fault.includes('UnhandledCommand'));
}

describe('after an upgrade', () => {
  beforeAll(async () => {
    lab = await startLab();
    await installTenants(lab);
    [server, local] = await Promise.all([upgradeServer(), openLocally()]);
  });

  describe('in local mode', () => finishEach(COMMAND_SCENES, () => local));

  describe('under up', () => {
    beforeAll(async () => {
      local = await startUp(local, local.config);
    });
    finishEach(UP_SCENES, () => local);
  });

  describe('on a server', () => finishEach(SERVER_SCENES, () => server));

  describe('in the end', () => {
    test('every workflow type of the release has been carried over', () => {
      const folder = `test/histories/${release.version}`;
      const types = readdirSync(inRoot(folder)).map(
        (file) => readJson(`${folder}/${file}`).events[0].workflowExecutionStartedEventAttributes.workflowType.name,
      );
      expect(typesLeftOpen).toEqual(expect.arrayContaining([...new Set(types)]));
    });

    test.each([
      ['on the server', () => server],
      ['in local mode', () => local],
    ])('every workflow %s has completed, and no workflow task has failed', async (_, build) => {
      expect(await faultsOf(build().temporalClient())).toEqual([]);
    });
  });
});
