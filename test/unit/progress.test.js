import { classify, RequestError } from '../../dist/model/failures.js';
import { applyRound, applyWatch, duePositions, startLanes, wakeParked } from '../../dist/model/progress.js';
import { DEFAULT_TIMING as TIMING } from '../../dist/model/protocol.js';
import { WAVES } from '../../dist/model/waves.js';

const { stuckAfterMs: STUCK, settleMs: SETTLE } = TIMING;
const at = (wave) => ({ wave, counts: {} });
const planOf = (...lanes) => ({ lanes: lanes.map(([wave, after = []]) => ({ first: at(wave), after })) });
const due = (plan, lanes, now) => duePositions(plan, lanes, now, TIMING);

function round(lane, now, changes) {
  const waitingForOne = { waiting: 1, watch: [{ uid: 'a' }], weight: 2, next: at(WAVES.workloads) };
  applyRound(lane, { acted: false, blocked: false, ...waitingForOne, ...changes }, true, now, TIMING);
}

describe('a lane', () => {
  const plan = planOf([WAVES.resources]);
  let lanes;
  beforeEach(() => {
    lanes = startLanes(plan, 0);
    round(lanes[0], 0, { acted: true });
  });

  test('is diagnosed only after a whole --stuck-after without progress', () => {
    expect(due(plan, lanes, STUCK - 1)).toEqual([]);
    expect(due(plan, lanes, STUCK)).toMatchObject([{ diagnose: true }]);
  });

  test('starts its clock again whenever an object or a finalizer goes', () => {
    applyWatch(lanes[0], { gone: false, changedAgoMs: 1000 }, true, STUCK, TIMING);
    expect(due(plan, lanes, 2 * STUCK - 1001)).toEqual([]);
    expect(due(plan, lanes, 2 * STUCK - 1000)).toMatchObject([{ diagnose: true }]);
  });

  test('does not wait again for what has gone', () => {
    round(lanes[0], 0, { waiting: 2, watch: [{ uid: 'a' }, { uid: 'b' }] });
    applyWatch(lanes[0], { gone: false, changedAgoMs: 1000, went: ['a'] }, true, STUCK, TIMING);
    expect(lanes[0]).toMatchObject({ waiting: 1, watch: [{ uid: 'b' }] });
  });

  test('does not start its clock again by repeating its wave', () => {
    round(lanes[0], STUCK - 1, { waiting: 0, watch: [], next: { ...at(WAVES.resources), repeat: true } });
    expect(due(plan, lanes, STUCK + SETTLE)).toMatchObject([{ diagnose: true }]);
  });

  test('remembers a standstill that ended before its next round', () => {
    applyWatch(lanes[0], { gone: true }, true, 3_600_000, TIMING);
    expect(due(plan, lanes, 3_600_000 + SETTLE)).toMatchObject([{ wave: WAVES.workloads, stillSince: 0 }]);
  });

  test('pauses before its next wave, to see whether anything comes back', () => {
    applyWatch(lanes[0], { gone: true }, true, 10, TIMING);
    expect(due(plan, lanes, 10)).toEqual([]);
    expect(due(plan, lanes, 10 + SETTLE)).toMatchObject([{ wave: WAVES.workloads, diagnose: false }]);
  });

  test('stays in its wave when only the watched sample of it is gone', () => {
    round(lanes[0], 5, { waiting: 500 });
    applyWatch(lanes[0], { gone: true }, true, 10, TIMING);
    expect(due(plan, lanes, 10)).toMatchObject([{ wave: WAVES.resources }]);
  });

  test('has no round of its own once it is blocked, until it is woken', () => {
    round(lanes[0], STUCK, { blocked: true });
    expect(due(plan, lanes, 100 * STUCK)).toEqual([]);
    wakeParked(lanes, 100 * STUCK, 1);
    expect(due(plan, lanes, 100 * STUCK)).toMatchObject([{ parked: true, diagnose: true }]);
  });
});

test('only a lane that is tied to another waits for it to catch up', () => {
  const plan = planOf([WAVES.resources], [WAVES.workloads, [0]], [WAVES.workloads]);
  const lanes = startLanes(plan, 0);
  expect(due(plan, lanes, 0).map(({ lane }) => lane)).toEqual([0, 2]);
  round(lanes[0], 0, { waiting: 0, watch: [] });
  expect(due(plan, lanes, 0).map(({ lane }) => lane)).toEqual([0, 1, 2]);
});

test.each([
  ['a 404 that names the object', { status: 404, namesObject: true }, '', 'done'],
  ['a 404 for a kind', { status: 404 }, '', 'waiting'],
  ['a 404 from a webhook', { status: 404, namesObject: true }, 'admission webhook "w" denied the request', 'permanent'],
  ['a conflict', { status: 409 }, '', 'waiting'],
  ['a 429', { status: 429 }, '', 'throttled'],
  ['a 403', { status: 403 }, '', 'permanent'],
  ['a 500', { status: 500 }, '', 'transient'],
  ['a dead webhook', { status: 500 }, 'failed calling webhook "w"', 'permanent'],
  ['silence', {}, '', 'transient'],
])('%s is classified by what it says about the object', (_name, reply, message, expected) => {
  expect(classify(new RequestError(message, reply)).class).toBe(expected);
});
