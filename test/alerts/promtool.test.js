import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { parse } from 'yaml';
import { startLab } from '../lab/index.js';
import { reservePorts } from '../lab/ports.js';
import { findPromtool } from '../lab/promtool.js';
import { writeConfig } from '../lab/watching.js';

const RULES = fileURLToPath(new URL('../../deploy/prometheus/alerts.yaml', import.meta.url));
const CASES = fileURLToPath(new URL('cases.yaml', import.meta.url));
const passed = { code: 0, output: expect.stringContaining('SUCCESS') };
const read = (file) => parse(readFileSync(file, 'utf8'));
let promtool, lab;

beforeAll(async () => {
  promtool = await findPromtool();
});
afterAll(() => lab?.stop());

test('the rules are valid', () => {
  expect(promtool(['check', 'rules', RULES])).toEqual(passed);
});

test('each alert fires when it should, and not otherwise', () => {
  expect(promtool(['test', 'rules', CASES])).toEqual(passed);
  const alerts = read(RULES).groups.flatMap(({ rules }) => rules.map(({ alert }) => alert));
  const checks = read(CASES).tests.flatMap((one) => one.alert_rule_test);
  const named = (fires) => new Set(checks.filter((one) => !!one.exp_alerts === fires).map((one) => one.alertname));
  expect([named(true), named(false)]).toEqual([new Set(alerts), new Set(alerts)]);
});

test('up serves the metrics of a worker and a watcher in a form that promtool accepts, and logs only JSON', async () => {
  lab = await startLab({ temporal: false });
  const { ports, release } = await reservePorts(['health']);
  lab.onStop(release);
  const config = writeConfig(lab, { adopt: [{ kinds: ['configmaps'] }] });
  const up = lab.spawnTeardown(['up', '--config', config, '--health-port', String(ports.health)]);
  await Promise.all([up.waitForOutput(/worker ready/), up.waitForOutput(/watcher ready/)]);

  const text = await (await fetch(`http://127.0.0.1:${ports.health}/metrics`)).text();
  for (const role of ['worker', 'watcher'])
    expect(text).toContain(`teardown_ready{role="${role}",cluster_id="${lab.clusterId}"} 1`);
  expect(text).toContain('teardown_blocked{');
  expect(promtool(['check', 'metrics'], text)).toEqual({ code: 0, output: '' });
  expect(promtool(['check', 'metrics'], `${text}\n# TYPE wrong counter\nwrong 1\n`).code).not.toBe(0);

  const { code, stderr } = await up.kill();
  expect([code, stderr.split('\n').filter((line) => line !== '' && !line.startsWith('{"level"'))]).toEqual([0, []]);
});
