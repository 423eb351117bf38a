import { ROLE } from '../../chaos/roles.js';

const AGENTS = { product: 'durable-teardown', scenario: 'lab', Kubernetes: 'kube-controller-manager' };
const LISTS =
  'changes audit runs duties decisions expectations accounts awsCalls secrets texts complaints unfinished crashes';

/** Writes the evidence of a made-up chaos run, step by step, as etcd, the audit log and Temporal would. */
export function createStory() {
  const evidence = Object.fromEntries(LISTS.split(' ').map((name) => [name, []]));
  const stored = new Map();
  let now = 1000;
  const nextRevision = () => evidence.changes.length + 1;
  const edited = (object, fields) => ({
    ...object,
    metadata: { ...object.metadata, resourceVersion: String(nextRevision()), ...fields },
  });

  /** `audit` is what a kill has left of the request's events: `cut` keeps the first, and `missing` none. */
  function request(author, verb, { metadata: { namespace, name } }, { result, body, audit } = {}) {
    const received = {
      auditID: String(++now),
      verb,
      userAgent: AGENTS[author],
      requestURI: '/',
      objectRef: { resource: 'configmaps', namespace, name },
      requestReceivedTimestamp: new Date(now).toISOString(),
    };
    if (audit !== 'missing') evidence.audit.push(received);
    if (!audit)
      evidence.audit.push({ ...received, responseStatus: { code: 200 }, requestObject: body, responseObject: result });
  }

  function store({ metadata: { namespace, name, uid } }, after) {
    const key = `/registry/configmaps/${namespace}/${name}`;
    evidence.changes.push({ revision: nextRevision(), key, uid, before: stored.get(uid), after, seenAt: ++now });
    stored.set(uid, after);
  }

  return {
    evidence,
    request,
    refOf: ({ metadata: { name, uid } }) => ({ apiVersion: 'v1', name, uid }),
    create(role, finalizers = [], name = `map-${now}`) {
      const metadata = { namespace: 'shop', name, uid: `uid-${now}`, finalizers, labels: { [ROLE]: role } };
      const object = edited({ kind: 'ConfigMap', metadata });
      request('scenario', 'create', object, { result: object });
      store(object, object);
      return object;
    },
    remove(author, object, options) {
      const result = edited(stored.get(object.metadata.uid), { deletionTimestamp: 'now' });
      request(author, 'delete', object, { result, ...options });
      store(object, result.metadata.finalizers.length > 0 ? result : undefined);
    },
    setFinalizers(author, object, finalizers) {
      const result = edited(stored.get(object.metadata.uid), { finalizers });
      request(author, 'patch', object, { result });
      store(object, result.metadata.deletionTimestamp && finalizers.length === 0 ? undefined : result);
    },
    /** Adds a workflow that ends now, and claims one of `fates` for each of `objects`. */
    end(objects, fates, { type = 'teardown', outcome = 'clean', ...rest } = {}) {
      const [deleted, replaced, left, unverified] = [...'drlu'].map((letter) => fates.split(letter).length - 1);
      const counts = { planned: objects.length, deleted, replaced, left, unverified, released: 0 };
      const receipt = { counts, decisions: [], leftovers: [], replaced: [], unverified: [], ...rest };
      const inline = [{ objects: objects.map(({ metadata: { name, uid } }) => [name, uid]) }];
      const run = {
        id: `delete:${now}`,
        type,
        status: 'COMPLETED',
        startedAt: ++now,
        endedAt: ++now,
        taskFailures: [],
        input: { plan: { contents: { inline } } },
        result: { outcome, receipt, fates },
      };
      evidence.runs.push(run);
      return run;
    },
  };
}
