import { readdirSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import * as workflows from '../../dist/workflows/index.js';
import { inRoot, readJson, workflowBundle } from '../../scripts/project.js';

const { DefaultLogger, Runtime, Worker } = createRequire(import.meta.url)('@temporalio/worker');

const FOLDER = inRoot('test/histories');
const recorded = readdirSync(FOLDER, { recursive: true })
  .filter((path) => path.endsWith('.json'))
  .map((path) => ({ path, text: readFileSync(join(FOLDER, path), 'utf8') }));
const startOf = ({ text }) => JSON.parse(text).events[0].workflowExecutionStartedEventAttributes;
const isOpen = ({ text }) =>
  !/WORKFLOW_EXECUTION_(COMPLETED|CONTINUED_AS_NEW)/.test(JSON.parse(text).events.at(-1).eventType);

/** Why each of them fails to replay on today's workflows. */
async function failuresOf(files) {
  const runs = files.map((file) => ({ workflowId: startOf(file).workflowId, history: JSON.parse(file.text) }));
  const errors = [];
  for await (const { error } of Worker.runReplayHistories({ workflowBundle: { codePath: workflowBundle } }, runs))
    errors.push(error);
  expect(errors).toHaveLength(files.length);
  return errors.flatMap((error, index) => (error ? [`${files[index].path}: ${error.message}`] : []));
}

beforeAll(() => {
  const telemetryOptions = { logging: { filter: { core: 'ERROR', other: 'ERROR' } } };
  Runtime.install({ logger: new DefaultLogger('ERROR', () => undefined), telemetryOptions });
});

test('every history of every release replays', async () => {
  expect(await failuresOf(recorded)).toEqual([]);
});

test('a history that the workflows no longer match is noticed', async () => {
  const { path, text } = recorded.find((file) => file.text.includes('"verifyPlan"'));
  const failures = await failuresOf([{ path, text: text.replaceAll('"verifyPlan"', '"anotherActivity"') }]);
  expect(failures).toEqual([expect.stringMatching(/nondeterminism/i)]);
});

test('this version has a finished history of every workflow, and an open one of each that can park', () => {
  const current = recorded.filter(({ path }) => path.startsWith(`${readJson('package.json').version}/`));
  const typesOf = (files) => [...new Set(files.map((file) => startOf(file).workflowType.name))].sort();
  const types = Object.keys(workflows).sort();
  expect(typesOf(current.filter((file) => !isOpen(file)))).toEqual(types);
  expect(typesOf(current.filter(isOpen))).toEqual(types.filter((type) => type !== 'notify'));
});
