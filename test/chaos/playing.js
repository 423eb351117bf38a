import { setTimeout as sleep } from 'node:timers/promises';
import { createRandom } from './random.js';
import { SCENARIOS } from './scenarios/index.js';
import { createScene } from './scene.js';

const AT_ONCE = 40;
const LONGEST_KILL_DELAY_MS = 2000;
const WRITE_MS = 12;
const LONGEST_OUTAGE_MS = 2000;
const TAIL_MS = 10_000;

/** Starts the scenarios, with the kills spread evenly among them. `dealt` resolves a while after the last of both. */
export function startPlaying(world, victims, { seed, only, teardowns, kills: wantedKills, signal }, say) {
  const open = new Map();
  const kills = {};
  let started = 0;
  let killed = 0;

  async function waitFor(condition) {
    while (!signal.aborted && !condition()) await sleep(50);
  }

  async function startScenarios() {
    const cards = SCENARIOS.filter(({ play }) => only?.includes(play.name) ?? true);
    const deck = createRandom(seed, 'scenarios').deal(cards);
    while (started < teardowns) {
      // Neither runs ahead of the other, so every kill meets work in flight.
      await waitFor(() => open.size < AT_ONCE && killed >= Math.floor((started * wantedKills) / teardowns) - 1);
      if (signal.aborted) return;
      const { play, variant } = deck.next().value;
      const scene = createScene(world, ++started, createRandom(seed, started));
      open.set(scene, [play.name, ...Object.entries(variant).map((entry) => entry.join('='))].join(' '));
      play(scene, variant).then(
        () => open.delete(scene),
        (error) => (scene.waitsFor = `nothing, since it failed: ${error.stack}`),
      );
      const [[oldest, title]] = open;
      if (started % 50 === 0)
        say(`${started} scenarios, ${killed} kills. The oldest that is open: ${oldest.name} (${title})`);
    }
  }

  async function killVictims() {
    const random = createRandom(seed, 'kills');
    const deck = random.deal(victims);
    while (killed < wantedKills) {
      const victim = deck.next().value;
      await waitFor(() => started > (killed * teardowns) / wantedKills);
      await victim.ready();
      await sleep(random.below(LONGEST_KILL_DELAY_MS));
      // The worst moment is between a write and its reply.
      await Promise.race([world.nextWrite(), sleep(LONGEST_KILL_DELAY_MS)]);
      await sleep(random.below(WRITE_MS));
      if (signal.aborted) return;
      await victim.kill(random.below(LONGEST_OUTAGE_MS));
      kills[victim.name] = (kills[victim.name] ?? 0) + 1;
      killed++;
    }
  }

  return {
    kills,
    isIdle: () => open.size === 0,
    dealt: Promise.all([startScenarios(), killVictims()]).then(() => sleep(TAIL_MS)),
    unfinished: () => [
      ...[...open].map(([{ name, waitsFor }, title]) => `scenario ${name} (${title}) waits for ${waitsFor}`),
      ...(started < teardowns || killed < wantedKills
        ? [`the run was cut short after ${started} scenarios and ${killed} kills`]
        : []),
    ],
  };
}
