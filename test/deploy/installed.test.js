import { realpathSync } from 'node:fs';
import { join } from 'node:path';
import { HOME, prepareChart } from '../lab/chart.js';
import * as make from '../lab/fixtures.js';
import { startLab, until } from '../lab/index.js';
import { CHECKOUT, install, pack } from '../lab/installing.js';
import { scrape, startReceiver, valueOf } from '../lab/monitoring.js';
import { newNamespace } from '../lab/namespaces.js';
import { policy, route, target } from '../lab/routes.js';
import { untilEnded } from '../lab/teardowns.js';
import { installPresetCrds, workflowFor } from '../lab/watching.js';

const PROTECT = 'durable-teardown.dev/protect';
let lab, receiver, installed;

beforeAll(async () => {
  [lab, receiver] = await Promise.all([startLab(), startReceiver()]);
  lab.onStop(receiver.close);
  installed = await install(await pack(lab.dir), join(lab.dir, 'elsewhere'));
  await installPresetCrds(lab, /^gateway/);
}, 600_000);
afterAll(() => lab?.stop());

test('the packed tarball runs under its own chart, and a blocked teardown shows in the metrics and at a webhook', async () => {
  const { kube } = lab;
  const teardown = join(installed.bin, 'teardown');
  expect(realpathSync(teardown).startsWith(CHECKOUT)).toBe(false);
  const chart = await prepareChart(lab, join(installed.root, 'deploy'));
  const ns = await newNamespace(lab, 'shop');
  const [web, own] = await kube.createAll([
    route(ns, 'web'),
    policy(ns, 'httproute-web', [target('web')], { labels: { [PROTECT]: 'true' } }),
    make.secret(HOME, 'hook', { url: `${receiver.url}/secret-path` }),
  ]);
  const config = {
    rules: [{ preset: 'vitistack-security-policy', retry: { attempts: 1 } }],
    temporal: { uiUrl: 'https://temporal.example.com' },
  };
  const release = await chart.deploy({ config, webhook: { urlSecret: { name: 'hook' } } }, [teardown]);
  const untilMetric = (name, labels, value) =>
    until(`${name} to be ${value}`, async () => valueOf(await scrape(release.worker.port), name, labels) === value);

  await kube.delete(web);
  const id = await workflowFor(lab, web);
  await untilMetric('teardown_blocked', { cause: 'protected' }, 1);
  expect(await until('the webhook', () => receiver.calls[0])).toMatchObject({
    path: '/secret-path',
    body: {
      event: 'blocked',
      id,
      cause: 'protected',
      unblock: expect.stringMatching(/^(teardown|kubectl) /),
      link: expect.stringMatching(/^https:\/\/temporal\.example\.com\//),
    },
  });
  expect(valueOf(await scrape(release.watcher.port), 'teardown_ready', { role: 'watcher' })).toBe(1);

  await kube.patch(own, { metadata: { labels: { [PROTECT]: null } } });
  await release.worker.exec(['retry', id, '--no-wait']);
  expect((await untilEnded(lab, id)).outcome).toBe('clean');
  expect([await kube.get(web), await kube.get(own)]).toEqual([undefined, undefined]);
  await untilMetric('teardown_blocked', { cause: 'protected' }, 0);
  await untilMetric('teardown_finished_total', { type: 'cleanup', outcome: 'clean' }, 1);
  await until('the receipt', () => receiver.calls.length > 1);
  expect(receiver.calls.map(({ body }) => body.event)).toEqual(['blocked', 'finished']);
  expect(release.refusals()).toEqual([]);
  expect(await release.stop()).toEqual([0, 0]);
});
