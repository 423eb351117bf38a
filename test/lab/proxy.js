import http from 'node:http';
import https from 'node:https';
import { parseBody, readAll, serveHttps } from './http.js';
import { KEEP_ALIVE } from './transport.js';

// These describe one connection or one encoding of a body, so they are not passed on.
const HOP_HEADERS = ['host', 'connection', 'keep-alive', 'accept-encoding', 'transfer-encoding', 'content-length'];
const endToEnd = (headers) =>
  Object.fromEntries(Object.entries(headers).filter(([name]) => !HOP_HEADERS.includes(name)));

/** Sits in front of a server, records every request, and lets a test hold, change or lose the ones it picks. */
export async function startProxy({ server, tls }) {
  const client = server.startsWith('http:') ? http : https;
  const agent = new client.Agent({ ...KEEP_ALIVE, ca: tls.cert });
  const requests = [];
  const rules = new Set();
  const watches = new Set();

  function sendUpstream({ method, path, query, headers }, payload) {
    const url = `${server}${path}${query.size > 0 ? `?${query}` : ''}`;
    const options = { method, agent, headers: { ...endToEnd(headers), 'content-length': payload.length } };
    return new Promise((resolve, reject) => client.request(url, options, resolve).on('error', reject).end(payload));
  }

  async function stream(request, payload, response) {
    const upstream = await sendUpstream(request, payload);
    if (response.destroyed) return void upstream.destroy();
    const watch = { upstream, response, stalled: false };
    if (['true', '1'].includes(request.query.get('watch'))) watches.add(watch);
    response.writeHead(upstream.statusCode, endToEnd(upstream.headers)).flushHeaders();
    response.once('close', () => {
      watches.delete(watch);
      upstream.destroy();
    });
    upstream.on('error', () => watch.stalled || response.destroy()).pipe(response);
  }

  async function handOver(handler, request, payload, response) {
    let forwarded;
    let answered = false;
    const controls = {
      forward({ query = request.query } = {}) {
        forwarded = sendUpstream({ ...request, query: new URLSearchParams(query) }, payload).then(async (upstream) => ({
          status: upstream.statusCode,
          headers: endToEnd(upstream.headers),
          body: parseBody(await readAll(upstream)),
        }));
        return forwarded;
      },
      reply(status, body = '', headers = {}) {
        answered = true;
        const isText = typeof body === 'string';
        response.writeHead(status, {
          'content-type': isText ? 'text/plain' : 'application/json',
          ...endToEnd(headers),
        });
        response.end(isText ? body : JSON.stringify(body));
      },
      drop() {
        answered = true;
        response.destroy();
      },
    };
    try {
      await handler(request, controls);
    } catch (error) {
      // The client sees only a lost connection and may well retry, which would hide a broken test.
      console.error(`The proxy's handler for ${request.method} ${request.path} failed:`, error);
      throw error;
    }
    if (answered) return;
    if (!forwarded) return stream(request, payload, response);
    const { status, body, headers } = await forwarded;
    controls.reply(status, body, headers);
  }

  const listener = await serveHttps(tls, async (incoming, response) => {
    const payload = await readAll(incoming);
    const { pathname: path, searchParams: query } = new URL(incoming.url, server);
    const request = { method: incoming.method, path, query, headers: incoming.headers, body: parseBody(payload) };
    requests.push(request);
    const rule = [...rules].find(({ hits, times, match }) => hits < times && match(request));
    if (!rule) return stream(request, payload, response);
    rule.hits++;
    return handOver(rule.handler, request, payload, response);
  });

  return {
    url: listener.url,
    requests,
    /** The oldest matching rule takes a request. `hits` counts requests as they arrive. */
    intercept(match, handler, { times = Infinity } = {}) {
      const rule = { match, handler, times, hits: 0, remove: () => void rules.delete(rule) };
      rules.add(rule);
      return rule;
    },
    /** How many watches are open and not stalled. */
    openWatches: () => [...watches].filter(({ stalled }) => !stalled).length,
    /** The watches open now stay open and never deliver another byte, like a connection that a NAT forgot. */
    stallWatches() {
      for (const watch of watches) {
        watch.stalled = true;
        watch.upstream.unpipe(watch.response).resume();
      }
      return watches.size;
    },
    async close() {
      await listener.close();
      agent.destroy();
    },
  };
}
