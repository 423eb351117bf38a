import type http from 'node:http';
import { readFile, stat } from 'node:fs/promises';
import { text } from 'node:stream/consumers';
import { createSecureContext, type SecureContext } from 'node:tls';
import { messageOf, UsageError } from '../../model/errors.js';
import { RequestError } from '../../model/kubernetes/failures.js';
import { SECOND } from '../../model/text/duration.js';
import { parseJson } from '../../model/text/json.js';
import { clip } from '../../model/text/text.js';
import { valueAt } from '../../model/yaml/outline.js';
import { isSuccess, sendJson } from '../http.js';
import { createProxyAgent } from '../proxy-agent.js';
import { environmentProxy } from '../proxy.js';
import type { Tls } from './clouds.js';

export interface Call {
  service: 'Keystone' | 'Neutron';
  method: 'GET' | 'POST' | 'DELETE';
  url: string;
  token?: string;
  body?: unknown;
}

export interface Reply {
  status: number;
  headers: http.IncomingHttpHeaders;
  /** Undefined unless it is JSON. */
  body: unknown;
}

/** A refusal. `type` is Neutron's name for it, such as FlavorInUse, which says more than the status does. */
export class OpenStackError extends RequestError {
  constructor(
    message: string,
    reply: RequestError['reply'],
    readonly type?: string,
  ) {
    super(message, reply);
  }
}

/** Every failure is a RequestError. Redirects are not followed, since the password or token would go along. */
export type Send = (call: Call) => Promise<Reply>;

const SILENCE_MS = 30 * SECOND;
const LARGEST_BUNDLE = 4 * 1024 * 1024;

/** `secret` and the token are cut out of whatever a server says, in case it quotes the request. */
export async function createTransport(tls: Tls, secret: string, signal?: AbortSignal): Promise<Send> {
  const security = { secureContext: await secureContextFor(tls), rejectUnauthorized: tls.verify };

  async function exchange({ method, url, token, body }: Call): Promise<[http.IncomingMessage, string]> {
    const headers = { accept: 'application/json', ...(token && { 'x-auth-token': token }) };
    // No shared pool: a connection that one cloud's CA bundle let through must not serve another cloud.
    const agent = environmentProxy(new URL(url)) !== undefined && createProxyAgent({ timeout: SILENCE_MS });
    const options = { method, headers, body, signal, agent, timeout: SILENCE_MS, silenceMs: SILENCE_MS, ...security };
    const reply = await sendJson(new URL(url), options);
    return [reply, await text(reply)];
  }

  return async (call) => {
    const { origin, pathname } = new URL(call.url);
    const [{ statusCode: status = 0, headers }, content] = await exchange(call).catch((error: unknown) => {
      const cause = messageOf(error) || 'connection failed';
      const hint = /self.signed|issuer|first certificate/.test(cause) ? '. Name its CA with cacert in clouds.yaml' : '';
      throw new RequestError(`No answer from ${call.service} at ${origin}: ${cause}${hint}`);
    });
    const body = parseJson(content);
    if (isSuccess(status)) return { status, headers, body };
    const said = textAt(body, 'NeutronError', 'message') ?? textAt(body, 'error', 'message');
    const detail = said ? `: ${clip(redact(said, [secret, call.token]), 300)}` : '';
    const retryAfter = Number(headers['retry-after']);
    throw new OpenStackError(
      `${call.service} at ${origin} answered ${status} to ${call.method} ${pathname}${detail}`,
      { status, ...(retryAfter > 0 && { retryAfterMs: retryAfter * SECOND }) },
      textAt(body, 'NeutronError', 'type'),
    );
  };
}

function redact(message: string, secrets: (string | undefined)[]): string {
  return secrets
    .flatMap((secret) => (secret ? [secret, JSON.stringify(secret).slice(1, -1)] : []))
    .reduce((rest, secret) => rest.replaceAll(secret, '***'), message);
}

function textAt(body: unknown, ...path: string[]): string | undefined {
  const value = valueAt(body, path);
  return typeof value === 'string' ? value : undefined;
}

async function secureContextFor({ ca, cert, key }: Tls): Promise<SecureContext> {
  const bundle = ca && ('pem' in ca ? ca.pem : await readBundle(ca.path));
  // Node accepts any text as a bundle, and then trusts nobody or, if it is empty, the usual authorities.
  if (bundle !== undefined && !/-----BEGIN (TRUSTED )?CERTIFICATE-----/.test(bundle)) {
    throw new UsageError('The cacert of clouds.yaml holds no PEM certificate');
  }
  try {
    return createSecureContext({ ca: bundle, allowPartialTrustChain: bundle !== undefined, cert, key });
  } catch {
    throw new UsageError('The cert or key of clouds.yaml is damaged or encrypted, or they do not match');
  }
}

async function readBundle(path: string): Promise<string> {
  const found = await stat(path).catch(() => undefined);
  const isBundle = found?.isFile() && found.size <= LARGEST_BUNDLE;
  const content = isBundle ? await readFile(path, 'utf8').catch(() => undefined) : undefined;
  if (content !== undefined) return content;
  throw new UsageError('The cacert of clouds.yaml is neither a key of the same Secret nor a file the worker can read');
}
