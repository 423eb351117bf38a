import { createHash } from 'node:crypto';
import type http from 'node:http';
import { UsageError } from '../../model/errors.js';
import { SECOND } from '../../model/text/duration.js';
import { isLoopback } from '../proxy.js';
import { createAgent, retireAgent } from './agent.js';
import { findContext, type Context, type KubeOptions } from './context.js';
import { obtainCredentials, readCertificateAuthority, storedCredentials, type Headers } from './credentials.js';

/** A failing credential plugin is not started again for every request. */
const RETRY_FAILURE_AFTER = SECOND;

export interface RequestAccess {
  agent: http.Agent;
  /** Shared between callers: copy before adding to it. */
  headers: Headers;
}

export interface KubeAccess {
  /** Without a trailing slash. It may have a path. */
  server: string;
  context: string;
  /** The kubeconfig's name for the cluster. */
  cluster?: string;
  defaultNamespace: string;
  /** A short, stable hash of the server's URL and certificate authority. */
  fingerprint: string;
  requestTimeout?: KubeOptions['requestTimeout'];
  requestOptions(): Promise<RequestAccess>;
  /** After a 401: forget cached credentials and read the files again. */
  refresh(): void;
  close(): void;
}

/** Checks the kubeconfig and the files that it names. Nothing is run or dialled until the first request. */
export function loadKubeAccess(options: KubeOptions & { pluginTimeout?: number }): Promise<KubeAccess> {
  return Promise.resolve().then(() => accessTo(findContext(options), options));
}

function accessTo(initial: Context, options: KubeOptions & { pluginTimeout?: number }): KubeAccess {
  const ca = readCertificateAuthority(initial.cluster);
  storedCredentials(initial.user);
  const closing = new AbortController();
  const agents: http.Agent[] = [];
  let context = initial;
  let agentCertificate: string | undefined;
  let cached: Promise<RequestAccess> | undefined;
  let validUntil = 0;
  let loading = false;
  let reread = false;

  async function load(): Promise<RequestAccess> {
    closing.signal.throwIfAborted();
    if (reread) context = withCurrentUser(initial, options);
    reread = false;
    const credentials = await obtainCredentials(context, {
      ca,
      signal: closing.signal,
      timeout: options.pluginTimeout,
    });
    let agent = agents.at(-1);
    if (agent === undefined || credentials.cert !== agentCertificate) {
      const replacement = await createAgent(context, ca, credentials);
      if (agent !== undefined) retireAgent(agent);
      agents.push(replacement);
      [agent, agentCertificate] = [replacement, credentials.cert];
    }
    validUntil = credentials.validUntil;
    return { agent, headers: Object.freeze(safeToSend(credentials.headers, context.server)) };
  }

  return {
    server: initial.server,
    context: initial.name,
    cluster: initial.clusterName,
    defaultNamespace: initial.namespace,
    requestTimeout: options.requestTimeout,
    fingerprint: createHash('sha256')
      .update(`${initial.server}\n${ca?.toString().replace(/\s/g, '') ?? ''}`)
      .digest('hex')
      .slice(0, 12),
    requestOptions() {
      if (cached !== undefined && (loading || Date.now() < validUntil)) return cached;
      loading = true;
      cached = load()
        .catch((error: unknown) => {
          validUntil = Date.now() + RETRY_FAILURE_AFTER;
          reread = true;
          throw error;
        })
        .finally(() => (loading = false));
      return cached;
    },
    refresh() {
      // Requests in flight meet their 401s together, and one renewal serves them all.
      if (loading) return;
      cached = undefined;
      reread = true;
    },
    close() {
      closing.abort();
      cached = undefined;
      for (const agent of agents) agent.destroy();
    },
  };
}

/** Someone may have signed in again, or switched clusters. Only the first may change a running process. */
function withCurrentUser(initial: Context, options: KubeOptions): Context {
  if (initial.inCluster) return initial;
  const current = findContext({ ...options, context: initial.name });
  if (current.server === initial.server) return { ...initial, user: current.user };
  throw new UsageError(`The context "${initial.name}" now points at another server. Run the command again to use it.`);
}

/** Credentials never cross a network in the clear. */
function safeToSend(headers: Headers, server: string): Headers {
  if (server.startsWith('https:') || isLoopback(new URL(server))) return headers;
  return Object.fromEntries(Object.entries(headers).filter(([name]) => name !== 'Authorization'));
}
