import type { ClusterIdentity } from '../../model/kubernetes/cluster-identity.js';
import { RequestError } from '../../model/kubernetes/failures.js';
import { SECOND } from '../../model/text/duration.js';
import { identifyCluster } from './identity.js';
import type { Kube, KubeRequest } from './transport.js';

/** The UID of the priority level that served a request. It is an object of that cluster, so no other has it. */
const PRIORITY_LEVEL = 'x-kubernetes-pf-prioritylevel-uid';
const UNPROVEN_TRUSTED_MS = SECOND;

export interface PinnedKube {
  kube: Kube;
  clusterIdentity: ClusterIdentity;
  /** Aborted, with the error as its reason, once the URL has led to another cluster. */
  moved: AbortSignal;
}

/** A UID that tells clusters apart and takes no rights: for everyone, probes are served by the level `exempt`. */
export async function readExemptLevel(kube: Kube): Promise<string | undefined> {
  const reply: { exemptLevel?: string; came?: true } = {};
  const onHeaders: KubeRequest['onHeaders'] = (headers) =>
    Object.assign(reply, { came: true, exemptLevel: headers[PRIORITY_LEVEL] });
  await kube.request({ path: '/livez', onHeaders }).catch((error: unknown) => {
    // The body is no JSON, and neither it nor the status matters.
    if (!reply.came) throw error;
  });
  return reply.exemptLevel;
}

/** Asks a cluster who it is, on a new connection, and learns one of its priority levels from the same reply. */
async function identifyAfresh(kube: Kube): Promise<{ id?: string; level?: string }> {
  let level: string | undefined;
  const onHeaders: KubeRequest['onHeaders'] = (headers) => (level = headers[PRIORITY_LEVEL]?.toString());
  const id = await identifyCluster(sendingWith(kube, { newConnection: true, onHeaders }), undefined);
  return { id, level };
}

function sendingWith(kube: Kube, options: Partial<KubeRequest>): Kube {
  return { ...kube, request: <Reply>(request: KubeRequest) => kube.request<Reply>({ ...request, ...options }) };
}

/**
 * Passes on only the replies of the cluster that `kube` reaches now. Another would say that every UID is gone.
 * Each reply names its priority level, so the cluster is asked who it is only when that level is not known as its own.
 */
export async function pinCluster(kube: Kube): Promise<PinnedKube> {
  const [{ id, level: firstLevel }, exemptLevel] = await Promise.all([identifyAfresh(kube), readExemptLevel(kube)]);
  const moved = new AbortController();
  // Only a level that has signed the cluster's identity is proven. The check of any other may have gone elsewhere.
  const proven = new Set([firstLevel, exemptLevel]);
  const checks = new Map<string | undefined, { at: number; done: Promise<void> }>();

  async function verify(): Promise<void> {
    const { id: now, level } = id === undefined ? {} : await identifyAfresh(kube);
    if (now === undefined) {
      if (((await readExemptLevel(sendingWith(kube, { newConnection: true }))) ?? exemptLevel) === exemptLevel) return;
    } else if (now === id) {
      proven.add(level);
      return;
    }
    const change = now && id ? `cluster ${now}, and no longer ${id}` : 'another cluster than at the start';
    moved.abort(new RequestError(`${kube.access.server} now reaches ${change}. Nothing more is sent there.`));
  }

  async function verifyLevel(level: string | undefined): Promise<void> {
    // A proxy may drop the header.
    if (level === undefined || !proven.has(level)) {
      const last = checks.get(level);
      const check = last && Date.now() - last.at <= UNPROVEN_TRUSTED_MS ? last : { at: Date.now(), done: verify() };
      checks.set(level, check);
      await check.done.catch((error: unknown) => {
        checks.delete(level);
        throw error;
      });
    }
    moved.signal.throwIfAborted();
  }

  async function send<Reply>(request: KubeRequest, via: (request: KubeRequest) => Promise<Reply>): Promise<Reply> {
    moved.signal.throwIfAborted();
    let level: string | undefined;
    const onHeaders: KubeRequest['onHeaders'] = (headers) => {
      level = headers[PRIORITY_LEVEL]?.toString();
      request.onHeaders?.(headers);
    };
    const reply = await via({ ...request, onHeaders }).catch(async (error: unknown) => {
      // "Not found" is believed like any answer. Other errors are believed only where a cluster has signed them.
      const status = error instanceof RequestError ? error.reply.status : undefined;
      if (status === 404 || (status !== undefined && level !== undefined)) await verifyLevel(level);
      throw error;
    });
    await verifyLevel(level);
    return reply;
  }

  return {
    kube: {
      ...kube,
      request: <Reply>(request: KubeRequest) => send(request, (signed) => kube.request<Reply>(signed)),
      stream: <Event>(request: KubeRequest) => send(request, (signed) => kube.stream<Event>(signed)),
    },
    clusterIdentity: { onTrust: id === undefined, exemptLevel },
    moved: moved.signal,
  };
}
