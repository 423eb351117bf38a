import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { startLab } from '../lab/index.js';
import { deleteCase } from '../lab/order.js';
import { PROJECTS } from './stand-ins.js';

let lab;

beforeAll(async () => {
  lab = await startLab();
  await lab.startWorker();
});
afterAll(() => lab?.stop());

async function keepsOrder(_, project) {
  const { report, stderr, broken } = await deleteCase(lab, project);
  expect({
    outcome: report?.outcome ?? stderr,
    refusals: report?.refusals,
    blockers: report?.blockers,
    broken,
  }).toEqual({
    outcome: 'clean',
    refusals: [],
    blockers: [],
    broken: [],
  });
}

// ORDER_CASES names a directory of further cases as JSON. They may share names, so they take turns.
const { ORDER_CASES: directory } = process.env;
if (directory) {
  const files = readdirSync(directory).filter((name) => name.endsWith('.json'));
  const cases = files.map((name) => [name, JSON.parse(readFileSync(join(directory, name), 'utf8'))]);
  test.each(cases)('%s is deleted in its order', keepsOrder);
} else test.concurrent.each(Object.entries(PROJECTS))('%s is deleted in its order', keepsOrder);
