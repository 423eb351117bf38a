import { execFileSync } from 'node:child_process';
import { existsSync, writeFileSync } from 'node:fs';
import { availableParallelism, cpus, loadavg, totalmem } from 'node:os';
import { resolve } from 'node:path';
import { Argument, Command, InvalidArgumentError } from 'commander';
import { CLI } from '../lab/index.js';
import { findTools } from '../lab/tools.js';
import { neighbour, requests } from './cases/counting.js';
import { manyNamespaces, oneNamespace, selector } from './cases/deleting.js';
import { explain } from './cases/explaining.js';
import { growth, watcherMemory } from './cases/growing.js';
import { release } from './cases/releasing.js';
import { startUp } from './cases/starting.js';
import { burst, latency } from './cases/watching.js';
import { toTable } from './rows.js';
import { openStage } from './stage.js';

const CASES = {
  selector: { run: selector, repeats: 3 },
  namespace: { run: oneNamespace, repeats: 3 },
  namespaces: { run: manyNamespaces, repeats: 3 },
  requests: { run: requests },
  neighbour: { run: neighbour, repeats: 1 },
  release: { run: release, repeats: 3 },
  burst: { run: burst, repeats: 3 },
  latency: { run: latency, repeats: 9 },
  explain: { run: explain, repeats: 9, temporal: false },
  growth: { run: growth, repeats: 1 },
  watcher: { run: watcherMemory },
  'start-up': { run: startUp, repeats: 5, temporal: false },
};

const positive = (isValid, what) => (text) => {
  if (!isValid(Number(text)) || Number(text) <= 0) throw new InvalidArgumentError(`It must be a positive ${what}.`);
  return Number(text);
};

function existingFile(path) {
  if (!existsSync(path)) throw new InvalidArgumentError('There is no such file.');
  return resolve(path);
}

async function describeMachine() {
  const tools = await findTools();
  const versionOf = (name, pattern) => pattern.exec(execFileSync(tools[name], ['--version'], { encoding: 'utf8' }))[1];
  return [
    `${availableParallelism()} cores of ${cpus()[0].model.trim()}`,
    `${Math.round(totalmem() / 2 ** 30)} GiB`,
    `Node ${process.versions.node}`,
    `Kubernetes ${versionOf('kube-apiserver', /v([\d.]+)/)}`,
    `etcd ${versionOf('etcd', /Version: ([\d.]+)/)}`,
    `Temporal ${versionOf('temporal', /Server ([\d.]+)/)} on SQLite`,
  ].join(', ');
}

async function runCase(name, options) {
  console.error(name);
  const settings = { ...CASES[name], ...options };
  let stage;
  try {
    stage = await openStage(settings);
    return { name, rows: await settings.run(stage, options), samples: stage.samples };
  } catch (error) {
    // The other cases' figures are still worth having.
    console.error(error);
    return { name, rows: [], error: error.message };
  } finally {
    await stage?.lab.stop();
  }
}

const program = new Command('npm run bench --')
  .description('Times teardown, kubectl and bare requests on the same work, on throwaway servers. Prints Markdown.')
  .addArgument(new Argument('[cases...]', 'by default, all').choices(Object.keys(CASES)))
  .option('--repeats <count>', "in place of each case's own", positive(Number.isInteger, 'whole number'))
  .option('--scale <factor>', 'multiplies the number of objects', positive(Number.isFinite, 'number'), 1)
  .option('--json <file>', 'also write every sample, with CPU time by process', (path) => resolve(path))
  .option('--cli <file>', "measure another build's main.js", existingFile, CLI)
  .option('--before <file>', "in start-up, time another build's main.js beside this one", existingFile)
  .option('--profile <folder>', "keep CPU profiles of the product's processes", (path) => resolve(path))
  .parse();
if (process.platform !== 'linux')
  program.error('The benchmark reads CPU time and memory from /proc, so it needs Linux.');

const options = program.opts();
const [load] = loadavg();
const machine = await describeMachine();
const cases = [];
for (const name of program.args.length > 0 ? program.args : Object.keys(CASES))
  cases.push(await runCase(name, options));

const rows = cases.flatMap((result) => result.rows);
const failed = cases.filter(({ error }) => error !== undefined).map(({ name }) => name);
console.log(`${toTable(rows)}\n\nMedians on ${machine}. The load average at the start was ${load.toFixed(1)}.`);
if (options.scale !== 1) console.log(`The scale is ${options.scale}, and the targets are meant for 1.`);
if (failed.length > 0) console.log(`No figures, because the work failed: ${failed.join(', ')}.`);
if (options.json)
  writeFileSync(options.json, `${JSON.stringify({ machine, load, scale: options.scale, cases }, null, 2)}\n`);
const missed = options.scale === 1 && rows.some(({ met }) => met === false);
process.exitCode = failed.length > 0 ? 1 : missed ? 2 : 0;
