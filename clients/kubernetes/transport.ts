import type http from 'node:http';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../model/errors.js';
import { classify, obstacleOf, RequestError } from '../../model/kubernetes/failures.js';
import { DAY, formatDuration, SECOND } from '../../model/text/duration.js';
import { parseJson } from '../../model/text/json.js';
import { isSuccess, sendJson } from '../http.js';
import { createPacer } from '../pacer.js';
import { closeIdleConnections } from './agent.js';
import { createCongestionWindow } from './congestion.js';
import type { KubeAccess } from './kubeconfig.js';
import { errorFromReply } from './reply-error.js';
import { createRetryAfterTracker, LONGEST_HOLD_MS } from './retry-after.js';

export interface KubeRequest {
  method?: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  path: string;
  query?: Record<string, string | undefined>;
  body?: unknown;
  accept?: string;
  contentType?: string;
  signal?: AbortSignal;
  /** Sending it twice does no harm and hides nothing. That holds for every read. */
  repeatable?: boolean;
  /** Goes where the URL leads now. A connection that was kept alive goes where it once led. */
  newConnection?: boolean;
  /** Sees the headers of every reply, whatever its status. */
  onHeaders?: (headers: http.IncomingHttpHeaders) => void;
}

/** JSON over keep-alive connections. Every failure is a RequestError. */
export interface Kube {
  access: KubeAccess;
  request<Reply>(request: KubeRequest): Promise<Reply>;
  /** Resolves once the server has accepted a watch. */
  stream<Event>(request: KubeRequest): Promise<AsyncIterable<Event>>;
}

const CONNECT_MS = 10 * SECOND;
// Longer than the 30 s for which an admission webhook may hold a request.
const SILENCE_MS = 45 * SECOND;
const TRIES = 3;
const HICCUP_MS = 50;
const RESOURCE = /^\/(?:api|apis\/[^/]+)\/[^/]+(?:\/namespaces\/[^/]+)?\/([^/]+)/;

export function connectKube(access: KubeAccess, requestsPerSecond = Infinity): Kube {
  const pacer = createPacer(requestsPerSecond);
  const congestion = createCongestionWindow();
  const retryAfters = createRetryAfterTracker();
  const base = access.server.replace(/\/+$/, '');
  const timeout = Math.min(access.requestTimeout ?? 0, DAY);
  function noReply(error: unknown): RequestError {
    if (error instanceof RequestError) return error;
    const isLate = timeout > 0 && error instanceof Error && (error.cause as Error | undefined)?.name === 'TimeoutError';
    const why = isLate ? `--request-timeout of ${formatDuration(timeout)} has passed` : messageOf(error);
    return new RequestError(`No answer from the API server: ${why || 'connection failed'}`);
  }

  async function send({
    method = 'GET',
    path,
    query = {},
    body,
    accept = 'application/json',
    contentType,
    signal,
    newConnection,
    onHeaders,
  }: KubeRequest): Promise<http.IncomingMessage> {
    const search = new URLSearchParams(Object.entries(query).filter((entry): entry is [string, string] => !!entry[1]));
    const url = new URL(`${base}${path}${search.size > 0 ? '?' : ''}${search.toString()}`);
    const reply = await congestion.run(async () => {
      await pacer.turn();
      const { agent, headers } = await access.requestOptions();
      if (newConnection) closeIdleConnections(agent);
      const sentAt = performance.now();
      const deadline = timeout > 0 && !query.watch ? AbortSignal.timeout(timeout) : undefined;
      const answer = await sendJson(url, {
        method,
        headers: { ...headers, accept, ...(contentType && { 'content-type': contentType }) },
        body,
        agent,
        signal: signal && deadline ? AbortSignal.any([signal, deadline]) : (signal ?? deadline),
        timeout: CONNECT_MS,
        silenceMs: deadline ? Math.max(timeout, SILENCE_MS) : SILENCE_MS,
      });
      if (answer.statusCode === 429) congestion.noteThrottled();
      // A list takes as long as it is large, and a refusal takes no time.
      else if (!query.limit && isSuccess(answer.statusCode ?? 0))
        congestion.noteLatency(`${method} ${RESOURCE.exec(path)?.[1] ?? ''}`, performance.now() - sentAt);
      return answer;
    });
    onHeaders?.(reply.headers);
    const status = reply.statusCode ?? 0;
    if (isSuccess(status)) return reply;
    throw errorFromReply(path, status, reply.headers['retry-after'], await text(reply));
  }

  /**
   * Absorbs only what says nothing about the cluster: a stale connection, a stale token, a brief 429, a stray 500.
   * A round makes dozens of requests, and on a server that fails one in ten no attempt would ever get through them all.
   */
  async function open(request: KubeRequest): Promise<http.IncomingMessage> {
    const { repeatable = (request.method ?? 'GET') === 'GET' } = request;
    const name = `${request.method ?? 'GET'} ${request.path} ${request.query?.watch ?? ''}`;
    await retryAfters.waitOut(name, request.signal);
    let refreshed = false;
    let unanswered: unknown;
    for (let tries = 1; ; tries++) {
      try {
        return await send(request);
      } catch (error) {
        const failure = classify(error);
        // A long pause is often about one kind, whose cache is not ready, so only a short one holds the whole process.
        if (failure.class === 'throttled') retryAfters.record(name, failure.retryAfterMs);
        if (failure.class === 'transient' && request.method && request.method !== 'GET') unanswered = error;
        // A write that got no answer may have happened, whatever the server says to the next try.
        const last = noReply(failure.class === 'done' ? error : (unanswered ?? error));
        if (tries === TRIES) throw last;
        if (failure.class === 'throttled' && failure.retryAfterMs <= LONGEST_HOLD_MS) {
          pacer.holdFor(failure.retryAfterMs);
        } else if (obstacleOf(error) === 'unauthorized' && !refreshed) {
          access.refresh();
          refreshed = true;
        } else if (failure.class === 'transient' && repeatable && isHiccup(error)) await sleep(HICCUP_MS * tries);
        else throw last;
      }
    }
  }

  return {
    access,
    async request<Reply>(request: KubeRequest): Promise<Reply> {
      const body = await text(await open(request)).catch((error: unknown) => {
        throw noReply(error);
      });
      return parse(body) as Reply;
    },
    async stream<Event>(request: KubeRequest): Promise<AsyncIterable<Event>> {
      const reply = await open(request);
      const reader = createInterface({ input: reply, crlfDelay: Infinity });
      const lines = reader[Symbol.asyncIterator]();
      reader.on('error', () => {
        reader.close();
      });
      reply.on('close', () => {
        reader.close();
      });
      return (async function* (): AsyncGenerator<Event> {
        try {
          for await (const line of lines) yield parse(line) as Event;
        } catch (error) {
          throw noReply(error);
        } finally {
          reply.destroy();
        }
      })();
    },
  };
}

/** A server that is down, or that took long to time out, is left to the retry policy. */
function isHiccup(error: unknown): boolean {
  if (error instanceof RequestError) return [500, 502, 503].includes(error.reply.status ?? 0);
  return (error as NodeJS.ErrnoException).code === 'ECONNRESET';
}

function parse(body: string): unknown {
  const value = parseJson(body);
  if (value === undefined) throw new RequestError('The API server sent a reply that is not complete JSON');
  return value;
}
