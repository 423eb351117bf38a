import { isolateFailures } from '../../dist/activities/kubernetes/isolate-failures.js';
import { RequestError } from '../../dist/model/kubernetes/failures.js';

const positions = (count, rest) => Array.from({ length: count }, (_, lane) => ({ lane, ...rest }));
const shared = { cause: 'webhook-unreachable', object: { uid: 'webhook', name: 'webhook' } };

/** A round in which the lanes in `sick` fail, and one webhook blocks all the others. */
const roundWith =
  (sick, reply = { status: 500 }) =>
  async (part) => {
    const lanes = part.map(({ lane }) => lane);
    if (lanes.some((lane) => sick.includes(lane))) throw new RequestError('broken', reply);
    const holds = [{ blocker: shared, lanes, holdsUp: lanes.map(String) }];
    return { lanes: part, holds, moreBlockers: 0, newestDeletion: '', unverified: [] };
  };

test('every lane that does not fail gets its round, and a shared blocker is reported once', async () => {
  const { lanes, failing, holds } = await isolateFailures(positions(6), roundWith([1, 4]));
  expect([lanes, failing].map((list) => list.map(({ lane }) => lane))).toEqual([
    [0, 2, 3, 5],
    [1, 4],
  ]);
  expect(holds).toEqual([{ blocker: shared, lanes: [0, 2, 3, 5], holdsUp: ['0', '2', '3', '5'] }]);
});

test('a lane that is known to fail is no outage when it has a round to itself', async () => {
  const { failing } = await isolateFailures(positions(1, { failing: true }), roundWith([0]));
  expect(failing).toEqual([{ lane: 0, message: 'broken' }]);
});

test.each([
  ['every lane fails', 2, roundWith([0, 1])],
  ['more than eight fail', 20, roundWith([0, 1, 2, 3, 4, 5, 6, 7, 8])],
  ['the server does not answer', 2, roundWith([1], {})],
])('it is an outage when %s', async (_, count, run) => {
  await expect(isolateFailures(positions(count), run)).rejects.toThrow('broken');
});
