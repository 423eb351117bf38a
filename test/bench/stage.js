import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { startLab } from '../lab/index.js';
import { SELECTOR, seedNamespaces } from './seeding.js';
import { cpuSince, readCpu, untilQuiet } from './usage.js';

const LONGEST_WAIT_MS = 600_000;
const WARM_UP_OBJECTS = 200;

function median(values) {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

/** Polls at a steady pace. The lab's `until` backs off, which would add to the time that is measured. */
export async function poll(description, everyMs, condition) {
  for (const deadline = Date.now() + LONGEST_WAIT_MS; !(await condition()); await sleep(everyMs))
    assert(Date.now() < deadline, `Timed out waiting for ${description}`);
}

export async function succeeding(exited, expectedCode = 0) {
  const result = await exited;
  assert.equal(result.code, expectedCode, `${result.stdout.slice(-2000)}${result.stderr.slice(-2000)}`);
  return result;
}

/** One case's own servers, and the means to time contenders on them. */
export async function openStage({ cli, scale, repeats, profile, temporal }) {
  const lab = await startLab({ temporal });
  const names = new Map();
  const samples = [];
  const profiling = (name) => (profile ? ['--cpu-prof', `--cpu-prof-dir=${profile}/${name}`] : []);
  const teardown = (args) => lab.spawn(process.execPath, [...profiling(args[0]), cli, ...args]).exited;

  async function startService(name, args, readyPattern) {
    const service = lab.spawn(process.execPath, [...profiling(name), ...args], { keep: 200_000 });
    names.set(service.pid, name);
    // A profile is written only by a process that ends in order.
    if (profile) lab.onStop(() => service.kill());
    await service.waitForOutput(readyPattern, { timeout: LONGEST_WAIT_MS });
    return service;
  }

  /** A deletion that must end `clean`, with at least `count` objects verified as gone. Returns its report. */
  async function deleteCleanly(targets, count) {
    const { json } = await succeeding(teardown(['delete', ...targets, '--yes', '-o', 'json']));
    assert.equal(json.outcome, 'clean');
    assert(json.receipt.counts.deleted >= count, `The receipt counts ${JSON.stringify(json.receipt.counts)}`);
    return json;
  }

  async function startWarmWorker() {
    const worker = await startService('worker', [cli, 'worker'], /worker ready/);
    const { namespaces } = await seedNamespaces(lab, 1, WARM_UP_OBJECTS);
    await deleteCleanly(['configmaps,secrets', '-n', namespaces[0].name, '-l', SELECTOR], WARM_UP_OBJECTS);
    await lab.kube.patch(
      { apiVersion: 'v1', kind: 'Namespace', metadata: namespaces[0] },
      { metadata: { labels: null } },
    );
    // kubectl gets its warm-up too: this fills its discovery cache.
    await succeeding(lab.kubectl(['get', 'namespaces']));
    return worker;
  }

  /**
   * Times each contender on fresh work from `prepare`, and has `check` confirm that the work was done. They take turns,
   * and each repeat begins with the next one. Returns each contender's median in seconds.
   */
  async function race({ contenders, prepare = () => {}, check = () => {} }) {
    const entries = Object.entries(contenders);
    for (let repeat = 0; repeat < repeats; repeat++) {
      for (let turn = 0; turn < entries.length; turn++) {
        const [contender, run] = entries[(repeat + turn) % entries.length];
        const work = await prepare(contender);
        await untilQuiet(names);
        const before = readCpu(names);
        const startedAt = performance.now();
        await run(work);
        const seconds = (performance.now() - startedAt) / 1000;
        const cpu = cpuSince(before, names);
        await check(work, contender);
        samples.push({ contender, seconds, cpu });
        const spent = Object.entries(cpu).map((entry) => entry.join(' '));
        console.error(`  ${contender}: ${seconds.toFixed(2)} s (CPU seconds: ${spent.join(', ')})`);
      }
    }
    const timesOf = (name) => samples.filter(({ contender }) => contender === name).map(({ seconds }) => seconds);
    return Object.fromEntries(entries.map(([name]) => [name, median(timesOf(name))]));
  }

  return {
    lab,
    cli,
    samples,
    scaled: (count) => Math.max(2, Math.round(count * scale)),
    teardown,
    kubectl: (args) => succeeding(lab.kubectl(args)),
    deleteCleanly,
    startService,
    startWarmWorker,
    race,
  };
}
