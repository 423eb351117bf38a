import { expiryOf, SPELLINGS } from '../../dist/model/plan/expiry.js';

const TTL = 'durable-teardown.dev/ttl';
const EXPIRES = 'durable-teardown.dev/expires';
const KYVERNO = 'cleanup.kyverno.io/ttl';

const read = (annotations, labels = {}, spellings = SPELLINGS) =>
  expiryOf({ annotations, labels, createdAt: '2030-01-01T00:00:00Z' }, spellings);

test.each([
  [{ [TTL]: '1d12h' }, {}, '2030-01-02T12:00:00Z'],
  [{}, { [TTL]: '90m' }, '2030-01-01T01:30:00Z'],
  [{ [EXPIRES]: '2030-01-31' }, {}, '2030-01-31T00:00:00Z'],
  [{ [EXPIRES]: '2030-01-31T20:40:00+02:00' }, {}, '2030-01-31T18:40:00Z'],
  [{ 'janitor/ttl': '2w' }, {}, '2030-01-15T00:00:00Z'],
  [{ 'janitor/expires': '2030-01-31T20:40' }, {}, '2030-01-31T20:40:00Z'],
  [{}, { [KYVERNO]: '2030-01-31T204000Z' }, '2030-01-31T20:40:00Z'],
  [{}, { [KYVERNO]: '2m' }, '2030-01-01T00:02:00Z'],
  [{ [TTL]: '1h', [EXPIRES]: '2030-02-01' }, {}, '2030-02-01T00:00:00Z'],
])('annotations %j and labels %j expire at %s', (annotations, labels, time) => {
  expect(read(annotations, labels)).toMatchObject({ state: 'set', at: Date.parse(time) });
});

test('"forever" outlasts any other mark', () => {
  expect(read({ 'janitor/ttl': 'forever', [EXPIRES]: '2020-01-01' }).at).toBe(Infinity);
});

test.each([
  [TTL, ''],
  [TTL, '30'],
  [TTL, '-1h'],
  [TTL, '1M'],
  [TTL, '1 day'],
  [EXPIRES, '2030-02-30'],
  [EXPIRES, '2030-13-01'],
  [EXPIRES, '01/02/2030'],
  [EXPIRES, '0'],
  [EXPIRES, '2030-01-01T25:00'],
  ['janitor/ttl', '1h30m'],
])('%s: %j is unreadable, whatever else is set', (key, value) => {
  expect(read({ [key]: value }, { [KYVERNO]: '1s' }).state).toBe('unreadable');
});

test("other tools' marks count only when they are switched on", () => {
  expect(read({ 'janitor/ttl': '1s' }, { [KYVERNO]: 'nonsense' }, [])).toEqual({ state: 'none' });
});
