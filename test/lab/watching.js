import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseAllDocuments } from 'yaml';
import { crd, uniqueName } from './fixtures.js';
import { untilEnded } from './teardowns.js';
import { until } from './until.js';

export function writeConfig(lab, content) {
  const file = join(lab.dir, `${uniqueName('config')}.json`);
  writeFileSync(file, JSON.stringify({ apiVersion: 'durable-teardown.dev/v1', kind: 'Config', ...content }));
  return file;
}

export async function startWatcher(lab, config, args = [], options) {
  const watcher = lab.spawnTeardown(['watch', '--config', config, ...args], options);
  await watcher.waitForOutput(/watcher ready/);
  return watcher;
}

export const logOf = (command) =>
  command
    .stderr()
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line));

/** Every run of every workflow that is about this very object, oldest first. */
export async function runsFor(lab, { metadata }, verb = 'cleanup') {
  const runs = [];
  for await (const run of lab.temporalClient().workflow.list({ query: `WorkflowId STARTS_WITH '${verb}'` })) {
    if (run.workflowId.includes(metadata.uid)) runs.push(run);
  }
  return runs.sort((a, b) => a.startTime - b.startTime);
}

export const workflowFor = (lab, object, verb) =>
  until(`a workflow for ${object.metadata.name}`, async () => (await runsFor(lab, object, verb))[0]?.workflowId);

export const endOf = async (lab, object, verb) => untilEnded(lab, await workflowFor(lab, object, verb));

export async function eventsOn(lab, { metadata }) {
  const events = await lab.kube.list('v1', 'Event', { namespace: metadata.namespace ?? 'default' });
  return events
    .filter(
      ({ involvedObject, source }) => involvedObject.uid === metadata.uid && source?.component === 'durable-teardown',
    )
    .sort((a, b) => a.metadata.resourceVersion - b.metadata.resourceVersion);
}

function standIn(group, version, kind, scope) {
  const definition = crd({ group, kind, scope, ...(kind === 'Gateway' && { plural: 'gateways' }) });
  definition.spec.versions[0].name = version;
  definition.metadata.annotations = { 'api-approved.kubernetes.io': 'unapproved, a stand-in for tests' };
  return definition;
}

const STAND_INS = [
  ...['HTTPRoute', 'GRPCRoute', 'Gateway'].map((kind) => standIn('gateway.networking.k8s.io', 'v1', kind)),
  standIn('gateway.envoyproxy.io', 'v1alpha1', 'SecurityPolicy'),
  standIn('aws.managed.openshift.io', 'v1alpha1', 'Account'),
  standIn('neutron.understack.rackspace.net', 'v1alpha1', 'NeutronRouterFlavor'),
  standIn('k3k.io', 'v1beta1', 'Cluster'),
  standIn('k3k.io', 'v1beta1', 'VirtualClusterPolicy', 'Cluster'),
];

/** The presets' CRDs: stand-ins with open schemas, or the operators' own if UPSTREAM_CRDS names a folder of them. */
export async function installPresetCrds(lab, groups = /./) {
  const folder = process.env.UPSTREAM_CRDS;
  const upstream = (folder ? readdirSync(folder) : [])
    .filter((file) => file.endsWith('.yaml'))
    .flatMap((file) => parseAllDocuments(readFileSync(join(folder, file), 'utf8')).map((document) => document.toJS()));
  await Promise.all(
    STAND_INS.filter(({ spec }) => groups.test(spec.group)).map((definition) => {
      const { name } = definition.metadata;
      const chosen = folder ? upstream.find((candidate) => candidate?.metadata?.name === name) : definition;
      if (!chosen) throw new Error(`${folder} has no CRD ${name}`);
      return lab.kube.installCrd(chosen);
    }),
  );
}
