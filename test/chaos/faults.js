import { setTimeout as sleep } from 'node:timers/promises';
import { awsError } from '../lab/aws-proxy.js';

const STALL_EVERY_MS = 9000;
const STORM_MS = 2500;
// Longer than an activity's retries.
const BLACKOUT_MS = 12_000;
const RACE_PATIENCE_MS = 4000;

/** How the credentials of the whole product may lapse. A restarting API server answers 403 for a moment. */
const LAPSES = [
  { weight: 2, code: 403, lastsMs: 300 },
  { weight: 1, code: 403, lastsMs: 4000 },
  { weight: 1, code: 401, lastsMs: 4000 },
];
const LAPSE_EVERY_MS = 20_000;

const status = (code, reason) => ({ kind: 'Status', status: 'Failure', code, reason, message: 'injected by chaos' });
const isWatch = ({ query }) => query.has('watch');
const isWrite = ({ method }) => method !== 'GET';
const forwardOrDrop = ({ forward, drop }) => forward().catch(drop);

/** What may happen to a request to the API server, and how often to reads and to writes. */
const FAULTS = {
  // It holds back every request of its process for a second.
  429: {
    reads: 0.001,
    writes: 0.005,
    inject: ({ reply }) => reply(429, status(429, 'TooManyRequests'), { 'retry-after': '1' }),
  },
  500: { reads: 0.01, writes: 0.04, inject: ({ reply }) => reply(500, status(500, 'InternalError')) },
  'lost reply': { reads: 0.005, writes: 0.05, inject: ({ forward, drop }) => forward().then(drop, drop) },
  '500 after the write': {
    reads: 0,
    writes: 0.03,
    inject: ({ forward, reply, drop }) => forward().then(() => reply(500, status(500, 'InternalError')), drop),
  },
  'lost reply, then blackout': {
    reads: 0,
    writes: 0.015,
    inject: ({ forward, drop }, blackOut) => forward().then(blackOut).then(drop, drop),
  },
  // It arrives even if its sender has been killed since.
  'late write': { reads: 0, writes: 0.02, inject: (controls) => sleep(1500).then(() => forwardOrDrop(controls)) },
};

/** Makes the proxies and the credentials unreliable until `stop`. */
export function injectFaults({ proxy, aws, access, facts, random }) {
  const counts = {};
  const count = (name, more = 1) => (counts[name] = (counts[name] ?? 0) + more);
  let stormEnds = 0;
  const blackoutEnds = new Map();
  const lapses = random.deal(LAPSES);

  /** Returns when it ends. */
  function noteOutage(outage, lastsMs) {
    facts.outages.push({ ...outage, from: Date.now(), to: Date.now() + lastsMs });
    return Date.now() + lastsMs;
  }
  const blackOut = (path) =>
    blackoutEnds.set(path, noteOutage({ what: 'object', name: path.split('/').at(-1) }, BLACKOUT_MS));

  function choose(request) {
    if (Date.now() < blackoutEnds.get(request.path)) return '500';
    if (Date.now() < stormEnds && random.chance(0.5)) return '500';
    const names = isWatch(request) ? ['429', '500'] : Object.keys(FAULTS);
    return names.find((name) => random.chance(FAULTS[name][isWrite(request) ? 'writes' : 'reads']));
  }

  const rule = proxy.intercept(
    (request) => (request.fault = choose(request)),
    ({ fault, method, path }, controls) => {
      count(fault);
      // A POST goes to a collection, which other scenarios need too.
      return FAULTS[fault].inject(controls, () => method !== 'POST' && blackOut(path));
    },
  );
  const stopAws = aws.intercept((request) => {
    if (random.chance(0.05)) return count('AWS throttling') && awsError(request, 'Throttling');
    if (random.chance(0.05)) return count('AWS 500') && { ...awsError(request, 'ServiceFailure'), status: 500 };
  });
  const timer = setInterval(() => {
    count('stalled watch', proxy.stallWatches());
    if (random.chance(0.15) && count('storm of 500s')) stormEnds = noteOutage({ what: 'storm' }, STORM_MS);
    // The proxy's own record would only grow.
    proxy.requests.length = 0;
  }, STALL_EVERY_MS).unref();
  const lapsing = setInterval(() => {
    const { code, lastsMs } = lapses.next().value;
    setTimeout(access.lapse(code).end, lastsMs);
  }, LAPSE_EVERY_MS).unref();

  return {
    counts,
    stop() {
      rule.remove();
      stopAws();
      clearInterval(timer);
      clearInterval(lapsing);
    },
  };
}

/** Returns a function that waits for the product's next DELETE or PATCH. */
export function observeWrites(proxy) {
  const waiting = [];
  proxy.intercept(({ method }) => {
    if (method === 'DELETE' || method === 'PATCH') for (const resolve of waiting.splice(0)) resolve();
    return false;
  });
  return () => new Promise((resolve) => waiting.push(resolve));
}

/** Lets the rival act between the product's read of an object and its write, where luck would seldom put it. */
export function arrangeRaces(proxy) {
  const races = new Map();
  const raceFor = ({ method, path, query, body }) =>
    !query.has('dryRun') &&
    !body?.dryRun &&
    races.get(`${method} ${method === 'POST' ? body?.metadata?.name : path.split('/').at(-1)}`);

  proxy.intercept(
    (request) => (request.race = raceFor(request)),
    async ({ race }, controls) => {
      // No such write gets through before the rival has had its turn.
      const isOver = await Promise.race([race(), sleep(RACE_PATIENCE_MS, false)]);
      return isOver ? forwardOrDrop(controls) : controls.drop();
    },
  );

  /** Resolves to the result of `action`, which runs once, just before the first such write to this name. */
  return (method, { metadata: { name } }, action) =>
    new Promise((resolve, reject) => {
      let running;
      const key = `${method} ${name}`;
      const run = () => action().then(resolve, reject);
      races.set(key, () => (running ??= run().then(() => races.delete(key))));
    });
}
