import { once } from 'node:events';
import { request } from 'node:http';
import { createInterface } from 'node:readline';
import { until } from '../lab/until.js';

const base64 = (text) => Buffer.from(text).toString('base64');
const decode = (text) => Buffer.from(text, 'base64').toString();
const EVERYTHING = { key: base64('/registry/'), range_end: base64('/registry0') };

/**
 * Every change that the API server has stored, in order, straight from etcd. A killed API server loses the ends of
 * its audit events, but etcd is never killed. It needs --storage-media-type=application/json.
 */
export async function openLedger(etcd) {
  const changes = [];
  const byKey = new Map();
  const byUid = new Map();
  const followers = [];
  let revision = 0;

  function record({ type, kv }) {
    revision = Number(kv.mod_revision);
    const key = decode(kv.key);
    const before = byKey.get(key);
    const after = type === 'DELETE' ? undefined : JSON.parse(decode(kv.value));
    const { uid } = (after ?? before)?.metadata ?? {};
    // The API server keeps a few records that are no objects.
    if (!uid) return;
    if (after) Object.assign(after.metadata, { resourceVersion: String(revision), managedFields: undefined });
    changes.push({ revision, key, uid, before, after, seenAt: Date.now() });
    byKey.set(key, after);
    byUid.set(uid, after);
    for (const follower of followers) follower(changes.at(-1));
  }

  const watch = request(`${etcd}/v3/watch`, { method: 'POST' });
  watch.end(JSON.stringify({ create_request: { ...EVERYTHING, start_revision: 1 } }));
  const [response] = await once(watch, 'response');
  createInterface(response)
    .on('line', (line) => JSON.parse(line).result?.events?.forEach(record))
    // A watch that broke shows in `catchUp`.
    .on('error', () => {});

  return {
    changes,
    /** Calls `follower` with every change, those so far included. */
    follow(follower) {
      changes.forEach(follower);
      followers.push(follower);
    },
    knows: ({ metadata }) => byUid.has(metadata.uid),
    /** The object with this UID as it is now. */
    current: ({ metadata }) => byUid.get(metadata.uid),
    holderOfName: ({ kind, metadata: { namespace, name } }) =>
      [...byKey.values()].find(
        (object) => object?.metadata.name === name && object.metadata.namespace === namespace && object.kind === kind,
      ),
    async catchUp() {
      const newest = { ...EVERYTHING, sort_target: 'MOD', sort_order: 'DESCEND', limit: 1, keys_only: true };
      const reply = await fetch(`${etcd}/v3/kv/range`, { method: 'POST', body: JSON.stringify(newest) });
      const { kvs } = await reply.json();
      await until('the ledger to catch up with etcd', () => revision >= Number(kvs[0].mod_revision));
    },
    close: () => void watch.destroy(),
  };
}
