import http from 'node:http';
import https from 'node:https';
import { checkServerIdentity, createSecureContext } from 'node:tls';
import { UsageError } from '../../model/errors.js';
import type { Context } from './context.js';
import type { Credentials } from './credentials.js';
import { proxyFor } from './proxy.js';

export async function createAgent(context: Context, ca: Buffer | undefined, client: Credentials): Promise<http.Agent> {
  const secure = context.server.startsWith('https:');
  const options = { keepAlive: true, ...(secure ? tlsOptions(context, ca, client) : {}) };
  const proxyUrl = proxyFor(context);
  if (proxyUrl === undefined) return secure ? new https.Agent(options) : new http.Agent(options);

  // Loaded here because it takes half a second.
  const { KubeConfig } = await import('@kubernetes/client-node');
  const config = new KubeConfig();
  config.loadFromClusterAndUser(
    { name: 'cluster', server: context.server, proxyUrl, skipTLSVerify: false },
    { name: 'user' },
  );
  const request: https.RequestOptions = {};
  await config.applyToHTTPSOptions(request);
  // The library picks the right kind of proxy agent, but has no way to ask for keep-alive.
  const agent = request.agent as https.Agent;
  Object.assign(agent.options, options);
  return Object.assign(agent, { keepAlive: true });
}

/** Lets requests in flight finish, and keeps no connection after them. */
export function retireAgent(agent: http.Agent): void {
  agent.maxFreeSockets = 0;
  closeIdleConnections(agent);
}

export function closeIdleConnections(agent: http.Agent): void {
  for (const socket of Object.values(agent.freeSockets).flat()) socket?.destroy();
}

function tlsOptions(
  { server, cluster, user }: Context,
  ca: Buffer | undefined,
  { cert, key }: Credentials,
): https.AgentOptions {
  const name = cluster['tls-server-name'] ?? new URL(server).hostname.replace(/^\[|\]$/g, '');
  const options: https.AgentOptions = {
    rejectUnauthorized: !cluster['insecure-skip-tls-verify'],
    // The SOCKS agent loses the host of a server given by IP address, and Node would then check for "localhost".
    checkServerIdentity: (_, certificate) => checkServerIdentity(name, certificate),
  };
  if (cluster['tls-server-name'] !== undefined) options.servername = cluster['tls-server-name'];
  try {
    // Built once: given PEM text, Node parses it for each connection and puts it in the pool key of each request.
    return { ...options, secureContext: createSecureContext({ ca, cert, key }) };
  } catch {
    throw new UsageError(
      `${user.origin}: the client certificate or key is damaged or encrypted, or they do not match.`,
    );
  }
}
