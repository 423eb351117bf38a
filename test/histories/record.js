// Records this version's histories on real servers. See docs/contributing.md.
import { existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import pLimit from 'p-limit';
import { inRoot, readJson } from '../../scripts/project.js';
import { startLab } from '../lab/index.js';
import { histories } from '../lab/teardowns.js';
import { portableJson } from './portable.js';
import { prunesAndReplacements } from './prune-and-replace-scenes.js';
import { rules } from './rule-scenes.js';
import { teardowns, wholeCluster } from './teardown-scenes.js';

const { values } = parseArgs({ options: { unreleased: { type: 'boolean' } } });
const { version } = readJson('package.json');
const folder = inRoot('test/histories', version);
if (existsSync(folder) && !values.unreleased) {
  console.error(`${version} has its histories. Raise the version, or pass --unreleased if nobody has run this one.`);
  process.exit(1);
}

const files = new Map();
let lab = await startLab();

/** Keeps every run of a workflow, as it stands now. */
async function keep(name, id) {
  for (const [index, history] of (await histories(lab, id)).entries())
    files.set(index === 0 ? `${name}.json` : `${name}.run-${index + 1}.json`, portableJson(history, lab));
  console.error(`recorded ${name}`);
}

try {
  const scenes = [];
  // The rules come first, since they start the worker.
  for (const prepare of [rules, teardowns, prunesAndReplacements]) scenes.push(...(await prepare(lab, keep)));
  await pLimit(3).map(scenes, (scene) => scene());
  await lab.stop();
  lab = await startLab();
  await wholeCluster(lab, keep);
} finally {
  await lab.stop();
}

rmSync(folder, { recursive: true, force: true });
mkdirSync(folder);
for (const [name, text] of files) writeFileSync(join(folder, name), text);
console.error(`${files.size} histories are in test/histories/${version}`);
