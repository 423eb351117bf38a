import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as make from './fixtures.js';
import { until } from './until.js';

export function writeManifests(lab, manifests) {
  const file = join(lab.dir, `${make.uniqueName('manifest')}.json`);
  writeFileSync(
    file,
    [manifests]
      .flat()
      .map((one) => JSON.stringify(one, null, 1))
      .join('\n'),
  );
  return file;
}

export const replaceArgs = (lab, manifests, ...flags) => [
  ...['replace', '-f', writeManifests(lab, manifests), '--yes', '-o', 'json'],
  ...flags,
];

/** Starts a replacement without following it, and returns its ID. */
export async function startReplacement(lab, manifests, ...flags) {
  const result = await lab.teardown(replaceArgs(lab, manifests, '--no-wait', ...flags));
  if (result.code !== 0) throw new Error(`replace exited with ${result.code}\n${result.stdout}${result.stderr}`);
  return result.json.id;
}

/** A copy with some changes. */
export function edited(manifest, edit) {
  const copy = JSON.parse(JSON.stringify(manifest));
  edit(copy);
  return copy;
}

export const withNewSelector = (workload) =>
  edited(workload, ({ spec }) => {
    spec.selector.matchLabels.track = 'new';
    spec.template.metadata.labels.track = 'new';
  });

/** A ConfigMap that no update can change. */
export const frozen = (ns, name, size, meta) => ({
  ...make.configMap(ns, name, meta),
  immutable: true,
  data: { size },
});

export const podsIn = (lab, namespace, labelSelector) => lab.kube.list('v1', 'Pod', { namespace, labelSelector });

export function untilPods(lab, namespace, labelSelector) {
  return until(`pods in ${namespace}`, async () => {
    const pods = await podsIn(lab, namespace, labelSelector);
    return pods.length > 0 && pods;
  });
}

/** Does what a kubelet would, once there are pods. */
export async function readyPods(lab, namespace, labelSelector) {
  const status = { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] };
  for (const pod of await untilPods(lab, namespace, labelSelector)) await lab.kube.patchStatus(pod, { status });
}

/** Matches the real create, not its dry run. */
export const creationIn = (ns, resource) => (request) =>
  request.method === 'POST' && request.path.endsWith(`/${ns}/${resource}`) && !request.query.has('dryRun');
