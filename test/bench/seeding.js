import { randomUUID } from 'node:crypto';
import pLimit from 'p-limit';
import * as make from '../lab/fixtures.js';
import { until } from '../lab/index.js';

export const SELECTOR = 'bench=yes';
const LABELS = { bench: 'yes' };

const MAKERS = {
  configmaps: make.configMap,
  secrets: (namespace, name, meta) => make.secret(namespace, name, { size: '1' }, meta),
};
// etcd's limit.
const PUTS_PER_TRANSACTION = 128;
const METADATA_LIST = 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1';

const nameOf = (index) => `object-${String(index).padStart(8, '0')}`;
const base64 = (value) => Buffer.from(value).toString('base64');

async function callEtcd(lab, method, body) {
  const reply = await fetch(`${lab.etcd}/v3/kv/${method}`, { method: 'POST', body: JSON.stringify(body) });
  if (!reply.ok) throw new Error(`etcd answered ${reply.status}: ${await reply.text()}`);
  return reply.json();
}

/**
 * Creates one object through the API server, and copies its stored bytes in etcd under new names and UIDs of the same
 * length. The copies are what the server would have written, at a fraction of the time. Returns each name, UID and path.
 */
export async function seed(lab, plural, namespace, count, meta) {
  const { metadata } = await lab.kube.create(MAKERS[plural](namespace, nameOf(0), { labels: LABELS, ...meta }));
  const keyOf = (name) => base64(`/registry/${plural}/${namespace}/${name}`);
  const { kvs } = await callEtcd(lab, 'range', { key: keyOf(metadata.name) });
  const stored = Buffer.from(kvs[0].value, 'base64');
  const put = ({ name, uid }) => {
    const copy = Buffer.from(stored);
    copy.write(name, stored.indexOf(metadata.name));
    copy.write(uid, stored.indexOf(metadata.uid));
    return { requestPut: { key: keyOf(name), value: base64(copy) } };
  };
  const copies = Array.from({ length: count - 1 }, (_, index) => ({ name: nameOf(index + 1), uid: randomUUID() }));
  for (let from = 0; from < copies.length; from += PUTS_PER_TRANSACTION)
    await callEtcd(lab, 'txn', { success: copies.slice(from, from + PUTS_PER_TRANSACTION).map(put) });

  const collection = `/api/v1/namespaces/${namespace}/${plural}`;
  const objects = [metadata, ...copies].map(({ name, uid }) => ({ name, uid, path: `${collection}/${name}` }));
  // Version 0 asks the server's cache, which has caught up once it shows the last copy.
  await until(`the API server to see ${count} ${plural}`, async () => {
    const { status } = await lab.kube.request('GET', `${objects.at(-1).path}?resourceVersion=0`);
    return status === 200;
  });
  return objects;
}

export async function createNamespace(lab, meta) {
  const { name, uid } = (await lab.kube.create(make.namespace(make.uniqueName('bench'), meta))).metadata;
  return { name, uid, path: `/api/v1/namespaces/${name}` };
}

/** Labelled namespaces, each with `size` objects: half ConfigMaps, half Secrets. */
export async function seedNamespaces(lab, count, size) {
  const half = Math.ceil(size / 2);
  const filled = await pLimit(8).map(Array.from({ length: count }), async () => {
    const namespace = await createNamespace(lab, { labels: LABELS });
    const configMaps = await seed(lab, 'configmaps', namespace.name, half);
    return { namespace, objects: [...configMaps, ...(await seed(lab, 'secrets', namespace.name, size - half))] };
  });
  return { namespaces: filled.map(({ namespace }) => namespace), objects: filled.flatMap(({ objects }) => objects) };
}

/** Whether a collection holds nothing that matches. It is cheap enough to poll. */
export async function isEmpty(lab, collection, labelSelector = SELECTOR) {
  const path = `${collection}?${new URLSearchParams({ labelSelector, limit: 1 })}`;
  const { status, body } = await lab.kube.request('GET', path, undefined, { accept: METADATA_LIST });
  if (status !== 200) throw new Error(`GET ${path}: ${status}`);
  return !body.items?.length && !body.metadata.continue;
}
