export const PRODUCT = 'product';
export const SCENARIO = 'scenario';

export const finalizersOf = (object) => object?.metadata.finalizers ?? [];
const isLive = (object) => object !== undefined && !object.metadata.deletionTimestamp;
export const beginsDeletion = ({ before, after }) => isLive(before) && !isLive(after);

export function describe({ kind, metadata: { namespace, name, uid } }) {
  return `${kind} ${[namespace, name.slice(0, 60)].filter(Boolean).join('/')} (${uid})`;
}

function append(map, key, item) {
  if (!map.has(key)) map.set(key, []);
  map.get(key).push(item);
}

function authorOf({ userAgent = '' }) {
  if (userAgent.startsWith('durable-teardown')) return PRODUCT;
  return userAgent === 'lab' ? SCENARIO : 'Kubernetes';
}

/** The audit log has two events for a request: one before it is handled, and one after, unless the server died. */
function writesIn(audit) {
  const latest = new Map(audit.map((event) => [event.auditID, event]));
  return [...latest.values()]
    .filter(
      ({ objectRef, requestURI, requestObject }) =>
        objectRef && !requestURI.includes('dryRun') && !requestObject?.dryRun,
    )
    .map((event) => {
      const { verb, objectRef, responseStatus, requestObject, responseObject } = event;
      const { resource, namespace, name = '' } = objectRef;
      const code = responseStatus?.code;
      return {
        verb,
        author: authorOf(event),
        address: `/${resource}/${resource === 'namespaces' || !namespace ? '' : `${namespace}/`}${name}`,
        sentAt: Date.parse(event.requestReceivedTimestamp),
        isCut: code === undefined,
        isUncertain: code === undefined || code >= 500,
        succeeded: code < 300,
        uid: responseObject?.metadata?.uid ?? responseObject?.details?.uid,
        basis: requestObject?.metadata?.resourceVersion,
        result: responseObject,
      };
    })
    .sort((a, b) => a.sentAt - b.sentAt);
}

const isEdit = ({ verb }) => verb === 'patch' || verb === 'update';

function explains(write, change) {
  const { before, after, revision } = change;
  if (!before) return write.verb === 'create';
  if (beginsDeletion(change)) return write.verb === 'delete';
  if (!isEdit(write)) return false;
  // The edit that takes the last finalizer is never stored, so it has no revision.
  if (!after) return finalizersOf(write.result).length === 0;
  return write.result.metadata.resourceVersion === String(revision) && write.basis !== String(revision);
}

/** Whether a request without a known end, or one that deletes a whole collection, may be behind a change. */
function mayExplain(write, change) {
  if (write.sentAt > change.seenAt) return false;
  const removes = beginsDeletion(change) || (!change.after && finalizersOf(change.before).length === 0);
  if (write.verb === 'deletecollection') return removes && change.key.includes(write.address);
  return change.key.endsWith(write.address) && (removes ? write.verb === 'delete' : isEdit(write));
}

/**
 * Joins etcd's changes, which are complete, with the audit log, which says who made them. Each change gets an
 * `author`, and happened between `notBefore` and `seenAt`. What no one else's request explains is the product's.
 */
export function createTimeline({ changes: stored, audit }) {
  const writes = writesIn(audit);
  const byUid = new Map();
  for (const write of writes.filter(({ succeeded }) => succeeded)) append(byUid, write.uid, write);
  const vague = writes.filter(({ isUncertain, verb }) => isUncertain || verb === 'deletecollection');

  let notBefore = 0;
  const lives = new Map();
  const changes = stored.map((change) => {
    const exact = byUid.get(change.uid)?.find((write) => write.sentAt <= change.seenAt && explains(write, change));
    // Revisions are in order of time, so a change is no earlier than any request behind those before it.
    if (exact) notBefore = Math.max(notBefore, exact.sentAt);
    const write = exact ?? (change.before && vague.findLast((candidate) => mayExplain(candidate, change)));
    const placed = { ...change, author: write?.author ?? PRODUCT, notBefore };
    append(lives, change.uid, placed);
    return placed;
  });

  const lifeOf = (uid) => lives.get(uid) ?? [];
  return {
    changes,
    lifeOf,
    cutRequests: writes.filter(({ isCut }) => isCut).length,
    objectAt: (uid, revision) => lifeOf(uid).findLast((change) => change.revision <= revision)?.after,
    /** The object at a time. A change that may have happened by then is taken to have. */
    objectAtTime: (uid, at) => lifeOf(uid).findLast(({ notBefore }) => notBefore <= at)?.after,
    /** The change that removed the object, if any has. */
    endOf: (uid) => lifeOf(uid).find(({ after }) => !after),
    survivors: [...lives.values()].flatMap((life) => life.at(-1).after ?? []),
  };
}
