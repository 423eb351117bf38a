import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Command, InvalidArgumentError, Option } from 'commander';
import { startLab } from '../lab/index.js';
import { describeRun, keepEvidence } from './report.js';
import { runChaos } from './run.js';
import { SABOTAGES, uncaught } from './sabotage.js';
import { SCENARIOS } from './scenarios/index.js';

// Collecting the evidence comes after the time limit, and has one of its own.
const VERDICT_MS = 3 * 60_000;
// Twice the usual value is the slack for a loaded machine. A broken build never reports its stall, and needs none.
const STUCK_AFTER = { usual: 20, broken: 5 };
// A stall this close to its limit is worth a look, even in a run that passes.
const CLOSE_PERIODS = 2;

const atLeast = (least) => (text) => {
  if (!/^\d{1,9}$/.test(text) || Number(text) < least)
    throw new InvalidArgumentError(`It must be a whole number from ${least} up.`);
  return Number(text);
};

function builtCheckout(folder) {
  const needed = ['dist/starters/cli/main.js', 'package.json', 'node_modules'];
  const missing = needed.find((path) => !existsSync(join(folder, path)));
  if (missing) throw new InvalidArgumentError(`It has no ${missing}. Run "npm ci" and "npm run build" there.`);
  return folder;
}

const flags = new Command('npm run chaos --')
  .description('Runs every kind of teardown under kills and faults, and judges what happened to the cluster.')
  .option('--seed <text>', 'chooses the scenarios, the kills and the faults', '1')
  .option('--teardowns <count>', 'how many scenarios to play, each with one teardown or more', atLeast(1), 60)
  .option('--kills <count>', 'how many processes to kill', atLeast(0), 10)
  .option('--minutes <count>', 'the time limit: what is open by then is a violation', atLeast(1), 30)
  .option(
    '--stuck-after <seconds>',
    `of the teardowns that must report a stall in time (default: ${STUCK_AFTER.usual}, or ${STUCK_AFTER.broken} with --break)`,
    atLeast(4),
  )
  .option('--checkout <folder>', 'test the build in another checkout, such as that of a release', builtCheckout)
  .addOption(
    new Option('--only <scenario...>', 'play no other scenarios').choices([
      ...new Set(SCENARIOS.map(({ play }) => play.name)),
    ]),
  )
  .addOption(
    new Option(
      '--break <guard...>',
      'run a sabotaged copy of the build, and pass only if the checker catches it',
    ).choices(['all', ...Object.keys(SABOTAGES)]),
  )
  .parse()
  .opts();

process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';
const startedAt = Date.now();
const say = (text) => console.log(`${String(Math.round((Date.now() - startedAt) / 1000)).padStart(5)} s  ${text}`);
const sabotages = flags.break?.includes('all') ? Object.keys(SABOTAGES) : [...new Set(flags.break)];
const stuckAfter = flags.stuckAfter ?? (flags.break ? STUCK_AFTER.broken : STUCK_AFTER.usual);
const only = flags.only ?? (flags.break && sabotages.flatMap((name) => SABOTAGES[name].caughtBy));
const deadline = startedAt + flags.minutes * 60_000;
// The lab's reaper ends every process, however this one ends.
setTimeout(
  () => {
    say('FAILED: there was no verdict within the time limit.');
    process.exit(1);
  },
  Math.min(deadline + VERDICT_MS - startedAt, 2 ** 31 - 1),
);

say(
  `Seed ${flags.seed}: ${flags.teardowns} teardowns, ${flags.kills} kills, broken: ${sabotages.join(', ') || 'nothing'}`,
);
const lab = await startLab({
  apiServerFlags: [
    `--audit-policy-file=${fileURLToPath(new URL('audit-policy.json', import.meta.url))}`,
    '--storage-media-type=application/json',
  ],
});
// The first Ctrl-C stops the faults, and still gets a verdict on what has run.
const interruption = new AbortController();
process.once('SIGINT', () => interruption.abort());
let passed;
try {
  const run = await runChaos(
    lab,
    { ...flags, sabotages, stuckAfter, only, deadline, interrupted: interruption.signal },
    say,
  );
  console.log(describeRun(run).join('\n'));
  const missed = uncaught(sabotages, run.violations);
  for (const name of sabotages)
    say(`${name}: ${missed.includes(name) ? 'NOT CAUGHT' : 'caught'} as ${SABOTAGES[name].expects.join(' and ')}`);
  passed = (sabotages.length > 0 ? missed : run.violations).length === 0;
  const isClose = sabotages.length === 0 && run.stalls.some(({ periods }) => periods > CLOSE_PERIODS);
  if (!passed || isClose) say(`The evidence is in ${keepEvidence(run, lab)}`);
} finally {
  await lab.stop();
}
say(passed ? 'PASSED' : 'FAILED');
process.exit(passed ? 0 : 1);
