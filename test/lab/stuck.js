// Deletions that hang, and the means to ask why and to follow the advice.
import * as make from './fixtures.js';
import { until } from './until.js';

/** The JSON of `teardown explain`, with the exit code as `code`. */
export async function explain(lab, args, options) {
  const result = await lab.teardown(['explain', ...args, '-o', 'json'], options);
  return { code: result.code, ...result.json };
}

/** `cause Kind/name` for each blocker, sorted. */
export function named({ blockers }) {
  return blockers.map(({ cause, object }) => `${cause} ${object.kind}/${object.name}`).sort();
}

/** The one suggested command that matches. */
export function suggestion({ next }, pattern) {
  const matches = next.filter((command) => pattern.test(command));
  if (matches.length !== 1) throw new Error(`Expected one command like ${pattern} among:\n${next.join('\n')}`);
  return matches[0];
}

/** Creates an object and asks for its deletion, which its finalizers or its node hold up. */
export async function createAndDelete(lab, manifest, options) {
  const object = await lab.kube.create(manifest);
  await lab.kube.delete(object, options);
  return object;
}

/** A volume of `driver` whose claim is gone, once Kubernetes has noticed that. Its handle is `disk-NAME`. */
export async function releasedVolume(lab, driver, options) {
  const name = make.uniqueName('pv');
  const claimRef = { namespace: 'default', name, uid: 'of-a-deleted-claim' };
  const volume = await lab.kube.create(make.csiVolume(name, driver, claimRef, options));
  await until('the volume to be released', async () => (await lab.kube.get(volume)).status.phase === 'Released');
  return volume;
}

export const attachmentOf = ({ metadata: { name }, spec }, finalizers) => ({
  apiVersion: 'storage.k8s.io/v1',
  kind: 'VolumeAttachment',
  metadata: { name, finalizers },
  spec: { attacher: spec.csi.driver, nodeName: 'node-7', source: { persistentVolumeName: name } },
});

export function untilTerminating(lab, object) {
  const isTerminating = async () => (await lab.kube.get(object)).metadata.deletionTimestamp;
  return until(`${object.kind} ${object.metadata.name} to be terminating`, isTerminating);
}

/** Waits until the namespace controller has tried, failed, and said so in this condition. */
export function untilNamespaceReports(lab, name, type) {
  return until(`namespace ${name} to report ${type}`, async () => {
    const { conditions = [] } = (await lab.kube.get(make.namespace(name))).status;
    return conditions.some((condition) => condition.type === type && condition.status === 'True');
  });
}

/** A fail-closed webhook for ConfigMaps in one namespace, named after it. */
export function webhookFor(namespace, clientConfig, { operations = ['DELETE'], ...fields } = {}) {
  const webhook = {
    name: `${namespace}.example.com`,
    clientConfig,
    admissionReviewVersions: ['v1'],
    sideEffects: 'None',
    failurePolicy: 'Fail',
    namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': namespace } },
    rules: [{ apiGroups: [''], apiVersions: ['v1'], resources: ['configmaps'], operations }],
    ...fields,
  };
  return {
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: 'ValidatingWebhookConfiguration',
    metadata: { name: namespace },
    webhooks: [webhook],
  };
}

/** Admission picks up a new configuration a moment after it is stored. */
export function untilDeleteIsRefused(lab, object) {
  const isRefused = () =>
    lab.kube.delete(object, { dryRun: ['All'] }).then(
      () => false,
      () => true,
    );
  return until(`admission to refuse the deletion of ${object.metadata.name}`, isRefused);
}

/** Options that make a command run as a new ServiceAccount with only these rules, in one namespace. */
export async function asLimitedUser(lab, namespace, rules) {
  const name = make.uniqueName('reader');
  await lab.kube.createAll([
    make.serviceAccount(namespace, name),
    make.role(namespace, name, rules),
    make.roleBinding(namespace, name, { role: name, serviceAccount: name }),
  ]);
  return { env: { KUBECONFIG: await lab.kubeconfigFor({ namespace, serviceAccount: name }) } };
}
