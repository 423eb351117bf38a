import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { serviceAccountToken } from './credentials.js';
import * as make from './fixtures.js';
import { createKube } from './kube.js';
import { until } from './until.js';

const NAME = 'widget-operator';
const SECRET = 'widget-credentials';
const POLL_MS = 200;
const IDLE_MS = 500;

export const WIDGET_FINALIZER = 'example.com/cleanup';
export const widgetCrd = make.crd({ group: 'example.com', kind: 'Widget', shortNames: ['wg'] });

/**
 * An operator that needs what real ones need to clean up: its Deployment, its ServiceAccount, its RBAC and its
 * Secret. Each Widget stands for something outside the cluster, which stays in `external` until it is cleaned up.
 */
export async function installWidgetOperator(lab, options) {
  const { namespace, widgets: count = 3, cleanupMs = 0, operatorNamespace = namespace } = options;
  const secretValue = `secret-${randomUUID()}`;
  const deployment = await deploy(lab, { namespace, operatorNamespace, secretValue });
  const operator = run(lab, { namespace, deployment, cleanupMs });
  lab.onStop(operator.stop);

  const manifests = Array.from({ length: count }, (_, i) => make.custom(widgetCrd, namespace, `widget-${i + 1}`));
  await lab.kube.createAll(manifests);
  await until(`${NAME} to be available`, async () => (await lab.kube.get(deployment)).status.availableReplicas);
  const widgets = await until(`every Widget in ${namespace} to hold ${WIDGET_FINALIZER}`, async () => {
    const stored = await listWidgets(lab.kube, namespace);
    return stored.every(holdsFinalizer) && stored;
  });
  return { ...operator, secretValue, deployment, widgets };
}

const listWidgets = (kube, namespace) => kube.list('example.com/v1', 'Widget', { namespace });
const holdsFinalizer = ({ metadata }) => metadata.finalizers?.includes(WIDGET_FINALIZER);
const isLive = (object) => object !== undefined && !object.metadata.deletionTimestamp;

async function deploy(lab, { namespace, operatorNamespace, secretValue }) {
  const { kube } = lab;
  const widgetRule = { apiGroups: ['example.com'], resources: ['widgets'], verbs: ['get', 'list', 'watch', 'patch'] };
  const secretRule = { apiGroups: [''], resources: ['secrets'], resourceNames: [SECRET], verbs: ['get'] };
  const subject = { role: NAME, serviceAccount: NAME, serviceAccountNamespace: operatorNamespace };

  await kube.installCrd(widgetCrd);
  for (const ns of new Set([namespace, operatorNamespace])) {
    await kube.ensure(make.namespace(ns));
    await kube.ensure(make.role(ns, NAME, [widgetRule, secretRule]));
    await kube.ensure(make.roleBinding(ns, NAME, subject));
  }
  await kube.ensure(make.serviceAccount(operatorNamespace, NAME));

  // kubectl apply repeats the Secret's values in an annotation, where even a metadata-only list shows them.
  const input = JSON.stringify(make.secret(operatorNamespace, SECRET, { token: secretValue }));
  const applied = await lab.kubectl(['apply', '--validate=false', '-f', '-'], { input });
  if (applied.code !== 0) throw new Error(`kubectl apply failed: ${applied.stderr}`);

  const deployment = make.deployment(operatorNamespace, NAME, { serviceAccount: NAME, image: `example.com/${NAME}:1` });
  deployment.spec.template.spec.containers[0].envFrom = [{ secretRef: { name: SECRET } }];
  return kube.ensure(deployment);
}

function run(lab, { namespace, deployment, cleanupMs }) {
  const home = deployment.metadata.namespace;
  const external = new Set();
  const stopping = new AbortController();
  const wait = (ms) => sleep(ms, undefined, { signal: stopping.signal });
  let paused = false;
  let client;

  /** Stands in for the kubelet: starts the Deployment's pods, and tells whether one is left to run the operator. */
  async function isRunning() {
    if (paused || !isLive(await lab.kube.get(deployment))) return false;
    const pods = (await lab.kube.list('v1', 'Pod', { namespace: home, labelSelector: `app=${NAME}` })).filter(isLive);
    for (const pod of pods.filter(({ status }) => status.phase === 'Pending')) {
      await lab.kube.patchStatus(pod, { status: runningStatus(pod) });
    }
    return pods.length > 0 && !paused;
  }

  async function signIn() {
    const token = await serviceAccountToken(lab.kube, home, NAME);
    // The API server takes the field manager's name from the User-Agent.
    return createKube({ server: lab.server, ca: lab.ca, token, userAgent: NAME });
  }

  function signOut() {
    client?.close();
    client = undefined;
  }

  async function reconcile(widget) {
    const { name, finalizers = [], resourceVersion } = widget.metadata;
    const setFinalizers = (list) => client.patch(widget, { metadata: { resourceVersion, finalizers: list } });
    if (isLive(widget) && !holdsFinalizer(widget)) {
      external.add(`${namespace}/${name}`);
      await setFinalizers([...finalizers, WIDGET_FINALIZER]);
    } else if (!isLive(widget) && holdsFinalizer(widget)) {
      await wait(cleanupMs);
      if (!(await isRunning()) || !(await client.get(make.secret(home, SECRET)))) return;
      external.delete(`${namespace}/${name}`);
      await setFinalizers(finalizers.filter((finalizer) => finalizer !== WIDGET_FINALIZER));
    }
  }

  async function loop() {
    while (!stopping.signal.aborted) {
      try {
        await wait(POLL_MS);
        if (!(await isRunning())) {
          await wait(IDLE_MS);
          continue;
        }
        client ??= await signIn();
        for (const widget of await listWidgets(client, namespace)) await reconcile(widget);
      } catch (error) {
        // Like any controller it tries again, whether it met a conflict, lost its rights or lost the server.
        if (error.status === 401) signOut();
      }
    }
    signOut();
  }

  const finished = loop();
  return {
    external,
    pause: () => void (paused = true),
    resume: () => void (paused = false),
    async stop() {
      stopping.abort();
      await finished;
    },
  };
}

function runningStatus({ spec }) {
  const state = { running: { startedAt: new Date().toISOString() } };
  return {
    phase: 'Running',
    conditions: ['Initialized', 'ContainersReady', 'Ready'].map((type) => ({ type, status: 'True' })),
    containerStatuses: spec.containers.map(({ name, image }) => ({ name, image, state, ready: true, started: true })),
  };
}
