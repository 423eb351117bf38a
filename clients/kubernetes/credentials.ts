import type { RequestOptions } from 'node:https';
import { UsageError } from '../../model/errors.js';
import { decodeText } from '../../model/text/decode.js';
import { MINUTE, SECOND } from '../../model/text/duration.js';
import type { Context } from './context.js';
import { runExecPlugin, type PluginRun } from './exec-plugin.js';
import {
  readNamedFile,
  type KubeconfigCluster,
  type KubeconfigEntry,
  type KubeconfigUser,
} from './kubeconfig-files.js';

/** The kubelet and certificate managers replace credential files while we run. */
const REREAD_AFTER = MINUTE;
const EXPIRY_MARGIN = 10 * SECOND;

/** Each group to impersonate is a header line of its own: the API server does not split at commas. */
export type Headers = Record<string, string | string[]>;

type PemField = 'certificate-authority' | 'client-certificate' | 'client-key';

export interface Credentials {
  headers: Headers;
  cert?: string;
  key?: string;
  validUntil: number;
}

export function readCertificateAuthority(cluster: KubeconfigCluster): Buffer | undefined {
  const ca = readPem(cluster, 'certificate-authority');
  if (ca !== undefined && cluster['insecure-skip-tls-verify']) {
    throw new UsageError(`${cluster.origin} has both a certificate authority and insecure-skip-tls-verify. Keep one.`);
  }
  return ca === undefined ? undefined : Buffer.from(ca);
}

/** What the kubeconfig and the files that it names hold, without running anything. */
export function storedCredentials(user: KubeconfigUser): Credentials {
  const cert = readPem(user, 'client-certificate');
  const key = readPem(user, 'client-key');
  if (cert !== undefined && key === undefined)
    throw new UsageError(`${user.origin} has a client certificate but no key.`);
  const headers = { ...authorization(user), ...impersonation(user) };
  return { headers, cert, key, validUntil: Date.now() + REREAD_AFTER };
}

export async function obtainCredentials(context: Context, run: PluginRun): Promise<Credentials> {
  const { user } = context;
  const stored = storedCredentials(user);
  if (stored.headers.Authorization !== undefined) return stored;
  if (user['auth-provider']) return { ...stored, headers: { ...stored.headers, ...(await fromAuthProvider(user)) } };
  if (!user.exec || stored.cert !== undefined) return stored;

  const status = await runExecPlugin(context, user.exec, run);
  const expiry = Date.parse(status.expirationTimestamp ?? '');
  return {
    headers: { ...stored.headers, ...(status.token ? bearer(user, status.token) : {}) },
    cert: status.clientCertificateData || undefined,
    key: status.clientKeyData || undefined,
    // Without an expiry it holds until a 401. A plugin that hands out a nearly expired one is not run for every request.
    validUntil: Number.isNaN(expiry) ? Infinity : Math.max(expiry - EXPIRY_MARGIN, Date.now() + SECOND),
  };
}

function readPem(
  entry: KubeconfigEntry<Partial<Record<PemField | `${PemField}-data`, string>>>,
  field: PemField,
): string | undefined {
  const data = entry[`${field}-data`];
  const path = entry[field];
  let pem: string;
  if (data !== undefined) pem = Buffer.from(data, 'base64').toString();
  else if (path !== undefined) pem = decodeText(readNamedFile(entry, field, path), path);
  else return undefined;
  if (pem.includes('-----BEGIN ')) return pem;
  const cause = data === undefined ? `the ${field} file is not PEM` : `${field}-data is not PEM encoded as base64`;
  throw new UsageError(`${entry.origin}: ${cause}.`);
}

function authorization(user: KubeconfigUser): Headers {
  if (user.tokenFile !== undefined) {
    try {
      return bearer(user, decodeText(readNamedFile(user, 'token', user.tokenFile), user.tokenFile));
    } catch (error) {
      if (user.token === undefined) throw error;
    }
  }
  if (user.token !== undefined) return bearer(user, user.token);
  if (user.username === undefined) return {};
  return { Authorization: `Basic ${Buffer.from(`${user.username}:${user.password ?? ''}`).toString('base64')}` };
}

function bearer(user: KubeconfigUser, token: string): Headers {
  if (!/^[ -~]+$/.test(token.trim())) {
    throw new UsageError(`${user.origin}: the token is empty, or has a line break or an unprintable character in it.`);
  }
  return { Authorization: `Bearer ${token.trim()}` };
}

function impersonation(user: KubeconfigUser): Headers {
  // Node encodes other characters as Latin-1 or UTF-8 depending on the body, which could name a different user.
  const wire = (text: string): string => {
    if (/^[ -~]*$/.test(text)) return text;
    throw new UsageError(`${user.origin}: only names in printable ASCII can be impersonated.`);
  };
  const headers: Headers = {};
  if (user['as-uid'] !== undefined) headers['Impersonate-Uid'] = wire(user['as-uid']);
  if (user['as-groups']?.length) headers['Impersonate-Group'] = user['as-groups'].map(wire);
  for (const [key, values] of Object.entries(user['as-user-extra'] ?? {})) {
    headers[`Impersonate-Extra-${encodeURIComponent(key)}`] = values.map(wire);
  }
  if (user.as !== undefined) return { 'Impersonate-User': wire(user.as), ...headers };
  if (Object.keys(headers).length === 0) return headers;
  throw new UsageError(`${user.origin} has as-groups, as-uid or as-user-extra without "as", the user to act as.`);
}

async function fromAuthProvider(user: KubeconfigUser): Promise<Headers> {
  // Loaded here because it takes half a second.
  const { KubeConfig } = await import('@kubernetes/client-node');
  const config = new KubeConfig();
  config.loadFromClusterAndUser(
    { name: 'cluster', server: '', skipTLSVerify: false },
    { name: 'user', authProvider: user['auth-provider'] },
  );
  const options: RequestOptions = {};
  // The library's errors can quote a token, so a failure is reported as the lack of one.
  await config.applyToHTTPSOptions(options).catch(() => undefined);
  const header = (options.headers as Headers | undefined)?.Authorization;
  if (header !== undefined) return { Authorization: header };
  throw new UsageError(
    `${user.origin}: the auth-provider "${user['auth-provider']?.name ?? ''}" gave no token. ` +
      'Run any kubectl command to renew it, or switch to a credential plugin.',
  );
}
