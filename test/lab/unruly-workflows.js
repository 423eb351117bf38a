import { condition, defineSignal, proxySinks, setHandler } from '@temporalio/workflow';

export async function bystander() {
  let done = false;
  setHandler(defineSignal('end'), () => (done = true));
  await condition(() => done);
  return 'ended';
}

export async function spins() {
  await Promise.resolve();
  for (;;);
}

export async function rejects() {
  void Promise.reject(new Error('unhandled'));
  await condition(() => false);
}

/** The SDK finds a promise's workflow through its constructor. It finds none for one that outlives its workflow. */
export async function strays() {
  Object.defineProperty(Promise.reject(new Error('stray')), 'constructor', { value: { constructor: () => () => {} } });
  await condition(() => false);
}

export async function callsBrokenSink() {
  proxySinks().broken.call();
}
