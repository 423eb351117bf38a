import { shareReads } from '../../dist/activities/kubernetes/shared-reads.js';
import { until } from '../lab/until.js';

/** Reads that end when the test says so. */
function manualReads() {
  const begun = [];
  return { begun, read: () => new Promise((resolve, reject) => begun.push({ resolve, reject })) };
}

test('callers who ask during a read share the next one, and never get the one under way', async () => {
  const share = shareReads();
  const { begun, read } = manualReads();
  const first = share('key', read);
  await until('the first read', () => begun.length === 1);
  const late = [share('key', read), share('key', read)];
  begun[0].resolve('old');
  await until('the second read', () => begun.length === 2);
  begun[1].resolve('new');
  expect(await Promise.all([first, ...late])).toEqual(['old', 'new', 'new']);
  expect(begun).toHaveLength(2);
});

test('different keys share nothing', async () => {
  const share = shareReads();
  expect(await Promise.all(['a', 'b'].map((key) => share(key, async () => key)))).toEqual(['a', 'b']);
});

test('a failure reaches all who share the read, and nobody after them', async () => {
  const share = shareReads();
  const fail = () => Promise.reject(new Error('down'));
  const results = await Promise.allSettled([share('key', fail), share('key', fail)]);
  expect(results.map(({ reason }) => reason.message)).toEqual(['down', 'down']);
  expect(await share('key', async () => 'up')).toBe('up');
});

test('a read that hangs does not hold up the next', async () => {
  const share = shareReads();
  const { begun, read } = manualReads();
  void share('key', read);
  await until('the first read', () => begun.length === 1);
  expect(await share('key', async () => 'answer')).toBe('answer');
});
