import { createCongestionWindow } from '../../dist/clients/kubernetes/congestion.js';
import { fullReadAfter, fullReadAt, mayReadLess, needsFullRead } from '../../dist/model/execution/full-reads.js';
import { TYPES } from '../../dist/model/kubernetes/kinds.js';

const SECOND = 1000;

describe('a full read', () => {
  const deleting = (type, more) => ({ due: [{ object: { type, ...more } }] });
  const isDue = (fullRead, seconds, action = deleting(TYPES.configMap)) =>
    needsFullRead({ fullRead }, action, seconds * SECOND);
  const after = (fullRead, seconds, round) =>
    fullReadAfter(fullRead, { startedAt: seconds * SECOND, ...round }, seconds * SECOND);
  const checked = fullReadAt(0, 0);

  test('is due before deleting after a wait of over a minute, however often the wait was looked at', () => {
    const waited = after(after(checked, 30, {}), 59, {});
    expect([isDue(waited, 60), isDue(waited, 61), isDue(waited, 61, { due: [] })]).toEqual([false, true, false]);
  });

  test('is not due while waves follow each other, for up to five minutes', () => {
    let fullRead = checked;
    for (let seconds = 50; seconds <= 300; seconds += 50) {
      expect(isDue(fullRead, seconds)).toBe(false);
      fullRead = after(fullRead, seconds, { acted: true });
    }
    expect(isDue(fullRead, 301)).toBe(true);
  });

  test.each([
    ['a CRD', deleting(TYPES.crd)],
    ['a namespace', { due: [], namespace: { type: TYPES.namespace }, at: {} }],
    ['an object with an inventory', deleting(TYPES.configMap, { traits: { inventory: { cascades: true } } })],
  ])('is always due before %s goes', (_, action) => expect(isDue(checked, 1, action)).toBe(true));

  test('counts only for a lane that it covered, and only until that is blocked', () => {
    const rounds = [
      { full: { coversLane: true } },
      { full: { coversLane: false }, acted: true },
      { full: { coversLane: true }, blocked: true },
    ];
    expect(rounds.map((round) => isDue(after(checked, 100, round), 101))).toEqual([false, true, true]);
  });

  test('comes once an hour, and when a lane has just stalled', () => {
    const readsLess = (position, seconds) =>
      mayReadLess({ positions: [{ fullRead: checked, progressAt: 0, ...position }] }, seconds * SECOND);
    const parked = { parked: true, diagnose: true };
    expect([readsLess(parked, 3599), readsLess(parked, 3600), readsLess({ diagnose: true }, 60)]).toEqual([
      true,
      false,
      false,
    ]);
  });
});

describe('the number of requests in flight', () => {
  /** A client that always has work, and a server whose latency depends on what is in flight. */
  function simulate(latencyOf) {
    let now = 0;
    const window = createCongestionWindow(() => now);
    async function runFor(seconds) {
      for (const end = now + seconds * SECOND; now < end;) {
        const size = window.size();
        await Promise.all(Array.from({ length: size + 1 }, () => window.run(async () => undefined)));
        const latency = latencyOf(size, now);
        now += latency;
        for (let reply = 0; reply < size; reply++) window.noteLatency('DELETE pods', latency);
      }
      return window.size();
    }
    return { window, runFor };
  }

  test('grows while a server answers as quickly, however far away it is', async () => {
    expect(await simulate(() => 200).runFor(30)).toBe(64);
  });

  test('falls while requests queue, and recovers', async () => {
    const { runFor } = simulate((size, now) => (now > SECOND && now < 20 * SECOND ? size * 20 : 10));
    expect(await runFor(19)).toBe(8);
    expect(await runFor(10)).toBeGreaterThan(16);
  });

  test('halves once for a burst of 429s, and stays there for a while', async () => {
    const { window, runFor } = simulate(() => 10);
    for (let reply = 0; reply < 10; reply++) window.noteThrottled();
    expect(await runFor(4)).toBe(16);
    expect(await runFor(4)).toBeGreaterThan(16);
  });
});
