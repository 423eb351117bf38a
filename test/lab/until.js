import { setTimeout as sleep } from 'node:timers/promises';

/** Thrown by a condition that can no longer come true, to end the wait at once. */
export class Hopeless extends Error {}

/** Polls until `condition` gives a truthy value, and returns it. A condition that throws is tried again. */
export async function until(description, condition, { timeout = 120_000 } = {}) {
  // Made before the first await, so that its stack points at the caller.
  const failure = new Error();
  const deadline = Date.now() + timeout;
  let lastError;
  for (let pause = 10; ; pause = Math.min(pause * 1.5, 200)) {
    try {
      const value = await beforeDeadline(condition(), deadline);
      if (value) return value;
    } catch (error) {
      lastError = error;
    }
    const hopeless = lastError instanceof Hopeless;
    if (hopeless || Date.now() >= deadline) {
      const what = `${hopeless ? 'Gave up' : `Timed out after ${timeout} ms`} waiting for: ${description}`;
      const message = lastError ? `${what}\nLast error: ${lastError.message}` : what;
      throw Object.assign(failure, { message, stack: failure.stack.replace(/^.*/, () => `Error: ${message}`) });
    }
    await sleep(pause);
  }
}

/** A condition that hangs must not hide the description behind the test runner's own timeout. */
function beforeDeadline(result, deadline) {
  let timer;
  const expiry = new Promise((resolve) => (timer = setTimeout(resolve, Math.max(deadline - Date.now(), 1000))));
  return Promise.race([result, expiry]).finally(() => clearTimeout(timer));
}
