// A cluster with many CRDs, on which the product's requests are counted, and one whose API server has few seats.
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { serviceAccountToken } from './credentials.js';
import * as make from './fixtures.js';
import { createKube } from './kube.js';
import { newNamespace } from './namespaces.js';
import { histories } from './teardowns.js';
import { until } from './until.js';

const KINDS_PER_GROUP = 10;
const FLOW_CONTROL = 'flowcontrol.apiserver.k8s.io/v1';

/** Installs CRDs, and gives a proxy that counts. The last kind never has an object, so only a full read lists it. */
export async function crowd(lab, count) {
  const definitions = Array.from({ length: count }, (_, index) =>
    make.crd({ group: `project${Math.floor(index / KINDS_PER_GROUP)}.test`, kind: `Thing${index}` }),
  );
  await pLimit(8).map(definitions, lab.kube.installCrd);
  // The first list of a kind gets a 429 while its cache warms.
  await pLimit(8).map(definitions, ({ spec }) => lab.kube.list(`${spec.group}/v1`, spec.names.kind));
  const proxy = await lab.startProxy();
  async function counting(work) {
    const from = proxy.requests.length;
    const result = await work();
    const requests = proxy.requests.slice(from);
    const fullReads = requests.filter(({ path }) => path.endsWith(`/thing${count - 1}s`)).length;
    return { result, requests: requests.length, fullReads };
  }
  return { definitions, proxy, env: { KUBECONFIG: proxy.kubeconfig }, counting };
}

export async function createSixWaves(lab, [first, second]) {
  const ns = await newNamespace(lab, 'waves');
  await lab.kube.createAll([
    { ...make.custom(first, ns, 'first'), spec: { thing1Ref: { name: 'second' } } },
    make.custom(second, ns, 'second'),
    make.deployment(ns, 'web'),
    make.claim(ns, 'data'),
    make.configMap(ns, 'settings'),
  ]);
  await until('the pod', async () => (await lab.kube.list('v1', 'Pod', { namespace: ns })).length > 0);
  return ns;
}

/** What each finished round of a teardown returned, first round first. */
export async function roundsOf(lab, id) {
  const events = (await histories(lab, id)).flatMap((history) => history.events);
  return events
    .flatMap((event) => event.activityTaskCompletedEventAttributes?.result?.payloads ?? [])
    .map(({ data }) => JSON.parse(Buffer.from(data).toString() || 'null'))
    .filter((result) => result?.holds);
}

/** Counts the requests from the end of one round to the end of the next. */
export async function countRecheck(lab, { counting }, id) {
  const { length } = await roundsOf(lab, id);
  const isOver = async () => (await roundsOf(lab, id)).length > length;
  return (await counting(() => until('a recheck', isOver))).requests;
}

/** Two administrators who share a priority level of three seats, which rejects what finds no seat. */
export async function shareTightLevel(lab) {
  const namespace = await newNamespace(lab, 'tight');
  const metadata = { name: namespace };
  const limited = { nominalConcurrencyShares: 1, borrowingLimitPercent: 0, limitResponse: { type: 'Reject' } };
  const everything = { verbs: ['*'], apiGroups: ['*'], resources: ['*'], namespaces: ['*'], clusterScope: true };
  const subjects = [{ kind: 'ServiceAccount', serviceAccount: { namespace, name: '*' } }];
  const rules = [{ subjects, resourceRules: [everything] }];
  const [level] = await lab.kube.createAll([
    { apiVersion: FLOW_CONTROL, kind: 'PriorityLevelConfiguration', metadata, spec: { type: 'Limited', limited } },
    {
      apiVersion: FLOW_CONTROL,
      kind: 'FlowSchema',
      metadata,
      spec: { priorityLevelConfiguration: metadata, matchingPrecedence: 100, rules },
    },
    ...['busy', 'neighbour'].flatMap((name) => [
      make.serviceAccount(namespace, name),
      make.clusterRoleBinding(`${namespace}-${name}`, {
        clusterRole: 'cluster-admin',
        serviceAccount: name,
        serviceAccountNamespace: namespace,
      }),
    ]),
  ]);
  const connect = async (name) => {
    const kube = createKube({
      server: lab.server,
      ca: lab.ca,
      token: await serviceAccountToken(lab.kube, namespace, name),
    });
    lab.onStop(kube.close);
    return kube;
  };
  const [busy, neighbour] = await Promise.all(['busy', 'neighbour'].map(connect));
  const ask = () => neighbour.request('GET', `/api/v1/namespaces/${namespace}`);
  await until('the priority level to apply', async () => {
    const { status, headers } = await ask();
    return status === 200 && headers['x-kubernetes-pf-prioritylevel-uid'] === level.metadata.uid;
  });

  /** The share of the neighbour's requests, one every 20 ms, that are answered while `work` runs. */
  async function answeredDuring(work) {
    const statuses = [];
    let isOver = false;
    const working = work().finally(() => (isOver = true));
    working.catch(() => undefined);
    while (!isOver) statuses.push((await Promise.all([ask(), sleep(20)]))[0].status);
    await working;
    return statuses.filter((status) => status === 200).length / statuses.length;
  }
  return { busy, kubeconfig: await lab.kubeconfigFor({ namespace, serviceAccount: 'busy' }), answeredDuring };
}
