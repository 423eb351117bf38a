import assert from 'node:assert/strict';
import * as make from '../../lab/fixtures.js';
import { workflowFor, writeConfig } from '../../lab/watching.js';
import { compared, count, limited } from '../rows.js';
import { createNamespace, seed } from '../seeding.js';
import { poll } from '../stage.js';
import { peakMemory } from '../usage.js';
import { checkNothingLeft, seedConfigMaps } from './deleting.js';

const RELISTS = 3;
const PAGE_SIZE = 1000;

function largestPayload(value) {
  if (value === null || typeof value !== 'object' || value instanceof Uint8Array) return 0;
  if (value.data instanceof Uint8Array) return value.data.length;
  return Object.values(value).reduce((largest, part) => Math.max(largest, largestPayload(part)), 0);
}

/** Over every run of every workflow on the server, so the pages of a plan count too. */
async function measureHistories(lab) {
  const most = { events: 0, payload: 0 };
  for await (const { history } of lab.temporalClient().workflow.list().intoHistories()) {
    most.events = Math.max(most.events, history.events.length);
    most.payload = Math.max(most.payload, largestPayload(history));
  }
  assert(most.payload > 0, 'No history was read');
  return most;
}

/** By selector: a namespace's fixed delay would flatter the ratio. */
export async function growth(stage) {
  const { lab } = stage;
  const sizes = { small: stage.scaled(5_000), large: 10 * stage.scaled(5_000) };
  const worker = await stage.startWarmWorker();
  const run = ({ targets, objects }) => stage.deleteCleanly(targets, objects.length);
  const { small, large } = await stage.race({
    prepare: (contender) => seedConfigMaps(lab, sizes[contender]),
    contenders: { small: run, large: run },
    check: () => checkNothingLeft(lab),
  });
  const { events, payload } = await measureHistories(lab);
  const work = `${count(sizes.large)} objects`;
  return [
    compared(`${work}: time`, large, [`${count(sizes.small)} objects`, small], { atMost: 12 }),
    limited(`${work}: worker's peak memory`, peakMemory(worker), 'MB', { under: 600 }),
    limited(`${work}: longest history`, events, 'events', { atMost: 10_000 }),
    limited(`${work}: largest payload`, payload / 1000, 'kB', { atMost: 512 }),
  ];
}

/** How many pages of ConfigMaps the API server has served across all namespaces. */
async function countLists(lab) {
  const { body } = await lab.kube.request('GET', '/metrics');
  const pattern = /^apiserver_request_total\{code="200".*resource="configmaps",scope="cluster".*verb="LIST".* (\d+)$/m;
  return Number(pattern.exec(body)[1]);
}

/** The watcher's worst case: every object will expire one day, so it has to remember them all. */
export async function watcherMemory(stage) {
  const { lab, cli } = stage;
  const size = stage.scaled(50_000);
  const { name: namespace } = await createNamespace(lab);
  const lifetime = (ttl) => ({ annotations: { 'durable-teardown.dev/ttl': ttl } });
  const objects = await seed(lab, 'configmaps', namespace, size, lifetime('30d'));
  const config = writeConfig(lab, {
    expire: [{ kinds: ['configmaps'] }],
    watcher: { relistEvery: '1s', watchFor: '1s' },
  });
  const watcher = await stage.startService('watcher', [cli, 'watch', '--config', config], /watcher ready/);
  // A watcher that has run for long has listed many times, over all that it remembers.
  const pages = RELISTS * Math.ceil(size / PAGE_SIZE);
  const listedBefore = await countLists(lab);
  await poll('the watcher to list again', 1000, async () => (await countLists(lab)) >= listedBefore + pages);
  const expired = await lab.kube.patch(make.configMap(namespace, objects.at(-1).name), { metadata: lifetime('1s') });
  await workflowFor(lab, expired, 'delete');
  return [limited(`Watcher over ${count(size)} objects: peak memory`, peakMemory(watcher), 'MB', { under: 300 })];
}
