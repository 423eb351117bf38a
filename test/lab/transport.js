import { Agent, request as httpsRequest } from 'node:https';
import { parseBody, readAll } from './http.js';

/** The API server closes a connection that has idled for 90 s, and a request at that moment is lost. */
export const KEEP_ALIVE = { keepAlive: true, timeout: 30_000 };

/** Keep-alive JSON requests to the API server. `request` resolves to `{status, headers, body}` for any status. */
export function createTransport({ server, ca, token, userAgent = 'lab' }) {
  const agent = new Agent({ ...KEEP_ALIVE, ca });

  async function request(method, path, body, headers) {
    const payload = body === undefined ? '' : JSON.stringify(body);
    const patchType = Array.isArray(body) ? 'application/json-patch+json' : 'application/merge-patch+json';
    const allHeaders = {
      authorization: `Bearer ${token}`,
      accept: 'application/json',
      'user-agent': userAgent,
      'content-type': method === 'PATCH' ? patchType : 'application/json',
      'content-length': Buffer.byteLength(payload),
      ...headers,
    };
    const response = await new Promise((resolve, reject) => {
      httpsRequest(server + path, { method, agent, headers: allHeaders }, resolve)
        .on('error', reject)
        .end(payload);
    });
    return { status: response.statusCode, headers: response.headers, body: parseBody(await readAll(response)) };
  }

  return { request, close: () => agent.destroy() };
}
