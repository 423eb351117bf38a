import http from 'node:http';
import https from 'node:https';
import { formatJson } from '../model/text/json.js';

interface JsonRequest extends https.RequestOptions {
  headers: http.OutgoingHttpHeaders;
  body: unknown;
  /** How long the server may say nothing once it is connected. `timeout` is the wait for the connection. */
  silenceMs?: number;
}

/** Resolves with the reply, whatever its status, before its body is read. It follows no redirect. */
export function sendJson(url: URL, { body, silenceMs, ...options }: JsonRequest): Promise<http.IncomingMessage> {
  const payload = body === undefined ? undefined : formatJson(body);
  const headers = {
    'user-agent': 'durable-teardown',
    ...(payload && { 'content-type': 'application/json', 'content-length': Buffer.byteLength(payload) }),
    ...options.headers,
  };
  return new Promise((resolve, reject) => {
    const outgoing = (url.protocol === 'http:' ? http : https).request(url, { ...options, headers }, resolve);
    if (silenceMs) outgoing.setTimeout(silenceMs, () => outgoing.destroy(new Error('timed out')));
    outgoing.on('error', reject).end(payload);
  });
}

export function isSuccess(status: number): boolean {
  return status >= 200 && status < 300;
}
