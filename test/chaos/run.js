import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { arrangeAccess } from './access.js';
import { copyBuild } from './build.js';
import { judge } from './checker/index.js';
import { createCommands } from './commands.js';
import { startCopier } from './copier.js';
import { collectEvidence, listRuns } from './evidence.js';
import { arrangeRaces, injectFaults, observeWrites } from './faults.js';
import { openLedger } from './ledger.js';
import { startPlaying } from './playing.js';
import { createRandom } from './random.js';
import { startReceiver } from './receiver.js';
import { uncaught } from './sabotage.js';
import { startServices, WORKERS } from './services.js';
import { setStage } from './stage.js';

// A parked teardown looks again after 5 minutes at the latest.
const SETTLE_MS = 7 * 60_000;

async function createWorld(lab, { seed, sabotages, checkout, stuckAfter }, signal) {
  const dist = copyBuild(join(lab.dir, 'build'), sabotages, checkout);
  const [ledger, proxy, aws, stage] = await Promise.all([
    openLedger(lab.etcd),
    lab.startProxy(),
    lab.startAws(),
    setStage(lab),
  ]);
  lab.onStop(ledger.close);
  startCopier({ lab, ledger, signal });
  const access = await arrangeAccess(lab, proxy, stage.settings);
  const marker = `planted-${randomBytes(12).toString('hex')}`;
  let planted = 0;
  const plantSecret = () => `${marker}-${++planted}`;
  const receiver = await startReceiver(plantSecret(), createRandom(seed, 'webhook'));
  lab.onStop(receiver.close);
  return {
    ...{ lab, ledger, proxy, aws, access, signal, ...stage },
    commands: createCommands({ lab, dist, kubeconfig: access.kubeconfig, receiver }),
    facts: {
      stuckAfterMs: stuckAfter * 1000,
      ...{ secrets: [marker, access.secret], workers: WORKERS, outages: [], accounts: [] },
      ...{ duties: [], decisions: [], expectations: [], complaints: [], cleanExits: [] },
    },
    nextWrite: observeWrites(proxy),
    before: arrangeRaces(proxy),
    plantSecret,
    namespaces: new Map(),
    endedRuns: new Map(),
    oneAtATime: pLimit(1),
  };
}

async function pauseSchedules(lab) {
  const { schedule } = lab.temporalClient();
  for await (const { scheduleId } of schedule.list()) await schedule.getHandle(scheduleId).pause();
}

/** One whole run: faults and kills while the scenarios play, then calm until all has ended, then the verdict. */
export async function runChaos(lab, options, say) {
  const { seed, sabotages, deadline, interrupted } = options;
  const ending = new AbortController();
  lab.onStop(() => ending.abort());
  const world = await createWorld(lab, options, ending.signal);
  const services = startServices({ ...world, ...world.commands });
  const timeUp = sleep(deadline - Date.now(), undefined, { ref: false, signal: interrupted }).catch(() => {});
  await Promise.race([services.ready(), timeUp]);

  const faults = injectFaults({ ...world, random: createRandom(seed, 'faults') });
  const calming = new AbortController();
  const playing = startPlaying(world, services.victims, { ...options, signal: calming.signal }, say);
  await Promise.race([playing.dealt.then(services.ready), timeUp]);
  calming.abort();
  faults.stop();
  const calmAt = Date.now();
  say('The faults have stopped.');

  async function examine() {
    const evidence = { ...(await collectEvidence(world)), unfinished: playing.unfinished(), crashes: services.crashes };
    return { evidence, ...judge(evidence) };
  }
  async function hasSettled() {
    if (!playing.isIdle()) return false;
    await pauseSchedules(lab);
    // The pages of a command that failed before its start hold nothing, and expire by themselves.
    return (await listRuns(lab, "ExecutionStatus='Running' AND WorkflowType!='planPage'")).length === 0;
  }
  // A broken product may never settle, so such a run ends as soon as it has been caught.
  const isCaught = async () => uncaught(sabotages, (await examine()).violations).length === 0;
  const isOver = async () => (await hasSettled()) || (sabotages.length > 0 && (await isCaught()));
  // Temporal's lists lag, so one look is not enough.
  for (let looks = 0; looks < 2 && Date.now() < Math.min(deadline, calmAt + SETTLE_MS);) {
    await sleep(sabotages.length > 0 && looks === 0 ? 3000 : 1000);
    looks = (await isOver().catch(() => false)) ? looks + 1 : 0;
  }

  const settledMs = Date.now() - calmAt;
  const { commands, access } = world;
  const kills = { ...playing.kills, command: commands.killed.length };
  return { ...(await examine()), settledMs, kills, faults: { ...faults.counts, ...access.counts }, commands };
}
