import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import * as make from './fixtures.js';
import { findTools } from './tools.js';
import { until } from './until.js';

/** The real `helm`, with charts that are lists of objects. */
export async function openHelm(lab) {
  const tools = await findTools(['helm']);
  const helm = (args, env) => lab.spawn(tools.helm, args, { env }).exited;

  function writeChart(objects, crds) {
    const chart = join(lab.dir, make.uniqueName('chart'));
    const files = [
      ['Chart.yaml', { apiVersion: 'v2', name: 'sample', version: '1.0.0' }],
      ...objects.map((object, index) => [`templates/${index}.yaml`, object]),
      ...crds.map((object, index) => [`crds/${index}.yaml`, object]),
    ];
    for (const [path, content] of files) {
      mkdirSync(dirname(join(chart, path)), { recursive: true });
      writeFileSync(join(chart, path), JSON.stringify(content, null, 1));
    }
    return chart;
  }

  async function install(namespace, name, objects, { crds = [], args = [], env, code = 0 } = {}) {
    const words = ['upgrade', '--install', name, writeChart(objects, crds), '-n', namespace, '--create-namespace'];
    const result = await helm([...words, ...args], env);
    if (result.code !== code) throw new Error(`helm exited with ${result.code}: ${result.stderr}`);
  }
  const releases = async (namespace, env) =>
    JSON.parse((await helm(['list', '-n', namespace, '-o', 'json'], env)).stdout).map(({ name }) => name);
  return { helm, install, releases };
}

export function hookJob(name, event, { weight = 0, policy, ...spec } = {}) {
  const annotations = {
    'helm.sh/hook': event,
    'helm.sh/hook-weight': String(weight),
    'helm.sh/hook-delete-policy': policy,
  };
  const containers = [{ name: 'main', image: 'example.com/hook:1', args: ['--password=hunter2'] }];
  const template = { spec: { restartPolicy: 'Never', containers } };
  return {
    apiVersion: 'batch/v1',
    kind: 'Job',
    metadata: { name, annotations },
    spec: { backoffLimit: 0, template, ...spec },
  };
}

export function untilPodOf(lab, namespace, job) {
  const pending = async () =>
    (await lab.kube.list('v1', 'Pod', { namespace, labelSelector: `job-name=${job}` })).find(
      ({ status, metadata }) => status.phase === 'Pending' && !metadata.deletionTimestamp,
    );
  return until(`a pod of ${job}`, pending);
}

/** Plays the kubelet for the pod of a Job. The real Job controller does the rest. */
export async function finishJob(lab, namespace, job, exitCode = 0) {
  const state = { terminated: { exitCode, reason: exitCode ? 'Error' : 'Completed', message: 'hunter2' } };
  const containerStatuses = [
    { name: 'main', image: 'example.com/hook:1', imageID: '', ready: false, restartCount: 0, state },
  ];
  const status = { phase: exitCode ? 'Failed' : 'Succeeded', containerStatuses };
  await lab.kube.patchStatus(await untilPodOf(lab, namespace, job), { status });
}
