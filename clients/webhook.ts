import { urlToHttpOptions } from 'node:url';
import { codeOf, UsageError } from '../model/errors.js';
import { SECOND } from '../model/text/duration.js';
import { isSuccess, sendJson } from './http.js';
import { createProxyAgent, TunnelRefused } from './proxy-agent.js';
import { environmentProxy } from './proxy.js';

/** A failure never quotes the URL, the host or the reply's body, since any of them may hold the secret. */
export type Posted = { delivered: true } | { delivered: false; why: string; final: boolean; retryAfterMs?: number };

export interface NoticeWebhook {
  post(body: object, idempotencyKey: string): Promise<Posted>;
}

const VARIABLE = 'TEARDOWN_WEBHOOK_URL';
const TIMEOUT_MS = 10 * SECOND;
// These object to the body. Any other failure may pass, if only because someone mends the URL.
const FINAL_STATUSES = [400, 413, 415, 422];

function parseUrl(text: string): URL {
  const unusable = (why: string): UsageError =>
    new UsageError(`${VARIABLE} ${why}. Its value is not shown, since it may be a secret.`);
  const url = URL.parse(text);
  if (!url || !/^https?:\/\//i.test(text)) throw unusable('is not a URL that starts with http:// or https://');
  if (/\s/.test(text)) throw unusable('has a space or a line break in it');
  try {
    urlToHttpOptions(url);
  } catch {
    throw unusable('has a user or password that is not percent-encoded');
  }
  return url;
}

function judge(status: number, retryAfter = ''): Posted {
  if (isSuccess(status)) return { delivered: true };
  const hint = status >= 300 && status < 400 ? ', and redirects are not followed' : '';
  return {
    delivered: false,
    why: `The webhook answered ${status}${hint}`,
    final: FINAL_STATUSES.includes(status),
    retryAfterMs: /^[1-9]\d*$/.test(retryAfter) ? Number(retryAfter) * SECOND : undefined,
  };
}

export function createWebhook(address: string, timeoutMs = TIMEOUT_MS): NoticeWebhook {
  const url = parseUrl(address);
  const proxy = environmentProxy(url);
  const agent = proxy !== undefined && createProxyAgent({ timeout: timeoutMs }, () => proxy);
  const route = agent ? ' through the proxy' : '';
  return {
    async post(body, idempotencyKey): Promise<Posted> {
      const signal = AbortSignal.timeout(timeoutMs);
      const headers = { 'idempotency-key': idempotencyKey };
      try {
        const reply = await sendJson(url, { method: 'POST', headers, body, signal, agent });
        reply.on('error', () => undefined).resume();
        return judge(reply.statusCode ?? 0, reply.headers['retry-after']);
      } catch (error) {
        const cause = error instanceof TunnelRefused ? error.message : (codeOf(error) ?? 'no reason given');
        const why = signal.aborted
          ? `The webhook did not answer in time${route}`
          : `Cannot reach the webhook${route}: ${cause}`;
        return { delivered: false, why, final: false };
      }
    },
  };
}

/** Takes the URL out of the environment, so that no credential plugin or other child process inherits it. */
export function takeWebhook(environment: NodeJS.ProcessEnv = process.env): NoticeWebhook | undefined {
  const address = environment[VARIABLE]?.trim();
  Reflect.deleteProperty(environment, VARIABLE);
  return address ? createWebhook(address) : undefined;
}
