import { mkdirSync, mkdtempSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as make from './fixtures.js';
import { CLI } from './index.js';
import { reservePorts } from './ports.js';

/** A pod has these only if its manifest gives them. The lab's loopback endpoint for AWS stays. */
const UNSET = { TEMPORAL_ADDRESS: undefined, AWS_ACCESS_KEY_ID: undefined, AWS_SECRET_ACCESS_KEY: undefined };

/**
 * Stands in for the kubelet: runs a pod's container as a process, with its arguments, variables, volumes and
 * ServiceAccount, until its probes pass. Mounts move into a folder, and the port moves to a free one on loopback.
 */
export async function runPod(lab, pod, [program, ...leading] = [process.execPath, CLI]) {
  const { namespace } = pod.metadata;
  const [container] = pod.spec.containers;
  const { ports, release } = await reservePorts(['http']);
  lab.onStop(release);
  const root = await mountVolumes(lab, pod);
  const relocate = (text) =>
    container.volumeMounts.some(({ mountPath }) => text.startsWith(`${mountPath}/`)) ? join(root, text) : text;
  const env = {
    ...UNSET,
    ...(await variablesOf(lab, pod, relocate)),
    KUBECONFIG: await lab.kubeconfigFor({ namespace, serviceAccount: pod.spec.serviceAccountName }),
  };
  const [{ name: portName, containerPort }] = container.ports;
  const args = container.args.map((arg) =>
    arg.replace(/^(--health-host=).*/, '$1127.0.0.1').replace(new RegExp(`=${containerPort}$`), `=${ports.http}`),
  );
  const exec = (words) => lab.spawn(program, [...leading, ...words], { env, cwd: root });

  const running = exec(args);
  for (const probe of ['startupProbe', 'livenessProbe', 'readinessProbe']) {
    const { path, port } = container[probe].httpGet;
    if (port !== portName) throw new Error(`The ${probe} names the port ${port}, which the container does not have`);
    const passes = async () => (await fetch(`http://127.0.0.1:${ports.http}${path}`)).ok;
    await running.waitFor(`the ${probe} of ${container.name} to pass`, passes);
  }
  return { ...running, env, port: ports.http, exec: (words) => exec(words).exited, stop: () => running.kill() };
}

async function contentsOf(lab, manifest) {
  const stored = await lab.kube.get(manifest);
  if (!stored) throw new Error(`The pod needs ${manifest.kind} ${manifest.metadata.name}, which does not exist`);
  const decode = (value) => (manifest.kind === 'Secret' ? Buffer.from(value, 'base64').toString() : value);
  return Object.fromEntries(Object.entries(stored.data).map(([key, value]) => [key, decode(value)]));
}

async function mountVolumes(lab, { metadata: { namespace }, spec }) {
  const root = mkdtempSync(join(lab.dir, 'pod-'));
  for (const { name, mountPath } of spec.containers[0].volumeMounts) {
    const { configMap, secret } = spec.volumes.find((volume) => volume.name === name);
    mkdirSync(join(root, mountPath), { recursive: true });
    if (!configMap && !secret) continue;
    const source = secret ? make.secret(namespace, secret.secretName) : make.configMap(namespace, configMap.name);
    const contents = await contentsOf(lab, source);
    const items = (secret ?? configMap).items ?? Object.keys(contents).map((key) => ({ key, path: key }));
    for (const { key, path } of items) writeFileSync(join(root, mountPath, path), contents[key]);
  }
  return root;
}

async function variablesOf(lab, { metadata, spec }, relocate) {
  const [{ env, envFrom = [] }] = spec.containers;
  const readSecret = ({ name }) => contentsOf(lab, make.secret(metadata.namespace, name));
  const variables = {};
  for (const { secretRef } of envFrom) Object.assign(variables, await readSecret(secretRef));
  for (const { name, value, valueFrom: { fieldRef, secretKeyRef } = {} } of env) {
    if (fieldRef) variables[name] = metadata[fieldRef.fieldPath.replace('metadata.', '')];
    else variables[name] = secretKeyRef ? (await readSecret(secretKeyRef))[secretKeyRef.key] : relocate(value);
  }
  return variables;
}
