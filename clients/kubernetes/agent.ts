import http from 'node:http';
import https from 'node:https';
import { createSecureContext } from 'node:tls';
import type { ProxyAgent } from 'proxy-agent';
import { SECOND } from '../../model/duration.js';
import { UsageError } from '../../model/errors.js';
import { environmentProxy, proxyUrl } from '../proxy.js';
import type { Context } from './context.js';
import type { Credentials } from './credentials.js';

const TUNNEL_MS = 10 * SECOND;

export function proxyFor({ server, cluster }: Pick<Context, 'server' | 'cluster'>): string | undefined {
  const own = cluster['proxy-url'];
  return own === undefined ? environmentProxy(new URL(server)) : proxyUrl(own, `${cluster.origin}: proxy-url`);
}

export async function createAgent(context: Context, ca: Buffer | undefined, client: Credentials): Promise<http.Agent> {
  const secure = context.server.startsWith('https:');
  const tls = secure ? tlsOptions(context, ca, client) : {};
  const proxy = proxyFor(context);
  if (proxy === undefined) return new (secure ? https : http).Agent({ keepAlive: true, ...tls });

  // Loaded here, so that a command without a proxy does not wait for it.
  const { createProxyAgent } = await import('../proxy-agent.js');
  // The SOCKS agent has a limit of its own, and would apply this one to a quiet watch.
  const timeout = proxy.startsWith('socks') ? undefined : TUNNEL_MS;
  // The library addresses a plain HTTP request to the proxy only on a new connection.
  const agent = createProxyAgent({ keepAlive: secure, timeout }, () => proxy);
  // Given to the constructor, the cluster's CA and the client certificate would apply to the proxy as well.
  Object.assign(agent.options, tls);
  return agent;
}

/** A proxy agent leaves its connections to one agent for each proxy. */
function poolsOf(agent: http.Agent | ProxyAgent): http.Agent[] {
  return 'cache' in agent ? [...agent.cache.values()] : [agent];
}

/** Lets requests in flight finish, and keeps no connection after them. */
export function retireAgent(agent: http.Agent): void {
  for (const pool of poolsOf(agent)) pool.maxFreeSockets = 0;
  closeIdleConnections(agent);
}

export function closeIdleConnections(agent: http.Agent): void {
  for (const socket of poolsOf(agent).flatMap(({ freeSockets }) => Object.values(freeSockets).flat()))
    socket?.destroy();
}

function tlsOptions(
  { cluster, user }: Context,
  ca: Buffer | undefined,
  { cert, key }: Credentials,
): https.AgentOptions {
  const options: https.AgentOptions = { rejectUnauthorized: !cluster['insecure-skip-tls-verify'] };
  if (cluster['tls-server-name'] !== undefined) options.servername = cluster['tls-server-name'];
  try {
    // As in kubectl, the CA may be an intermediate.
    const trust = { ca, allowPartialTrustChain: ca !== undefined };
    // Built once: given PEM text, Node parses it for each connection and puts it in the pool key of each request.
    return { ...options, secureContext: createSecureContext({ ...trust, cert, key }) };
  } catch {
    throw new UsageError(
      `${user.origin}: the client certificate or key is damaged or encrypted, or they do not match.`,
    );
  }
}
