import { pageOf } from '../support/requests.js';
import { QUEUE, start } from '../support/temporal.js';

test.concurrent('planPage: it expires when no teardown has claimed it', async () => {
  const flow = await start('planPage', pageOf(1));
  expect(await flow.result()).toEqual({ expired: true });
});

for (const [what, facts] of [
  ['its teardown is open', { planIsOpen: true }],
  ['nobody can say whether its teardown is open', { down: ['isPlanOpen'] }],
]) {
  test.concurrent(`planPage: it outlives its expiry while ${what}, and ends with its objects' fates`, async () => {
    const flow = await start('planPage', pageOf(1), facts);
    await flow.called('isPlanOpen');
    await flow.handle.signal('close', 'dl');
    expect(await flow.result()).toEqual({ fates: 'dl' });
  });
}

const NOTICE = { id: 'teardown', key: 'finished' };
const args = [{ initialInterval: 1, maximumInterval: 1, maximumAttempts: 2 }];

test.concurrent('notify: it delivers its notice once, on the queue for the webhook', async () => {
  const flow = await start('notify', NOTICE, { args });
  await flow.result();
  expect(flow.callsOf('deliverNotice')).toMatchObject([{ args: [NOTICE], taskQueue: `${QUEUE}:notify` }]);
  expect(flow.events).toEqual([]);
});

test.concurrent('notify: it fails, and tells the worker, when a notice is given up on', async () => {
  const flow = await start('notify', NOTICE, { args, down: ['deliverNotice'] });
  await expect(flow.result()).rejects.toThrow('Workflow execution failed');
  expect(flow.events).toEqual([{ name: 'dropped', id: 'teardown', why: 'deliverNotice is down' }]);
});
