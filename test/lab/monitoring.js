import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { parse } from 'yaml';
import { parseBody, readAll } from './http.js';

/** A webhook on loopback. `answer` takes each call and gives `[status, headers]`, or never settles. */
export async function startReceiver(answer = () => [200]) {
  const calls = [];
  const server = createServer(async (request, response) => {
    const call = { path: request.url, headers: request.headers, body: parseBody(await readAll(request)) };
    calls.push(call);
    const [status, headers] = await answer(call);
    call.status = status;
    response.writeHead(status, headers).end(`No such hook: ${request.url}`);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    calls,
    close: () => void server.close().closeAllConnections(),
  };
}

/** The samples of a Prometheus exposition, as `{name, labels, value}`. */
export function samplesOf(text) {
  return [...text.matchAll(/^(\w+)(?:\{(.*)\})? (\S+)$/gm)].map(([, name, labels = '', value]) => ({
    name,
    labels: Object.fromEntries([...labels.matchAll(/(\w+)="([^"]*)"/g)].map(([, key, text]) => [key, text])),
    value: Number(value),
  }));
}

/** Undefined where there is no such series. */
export function valueOf(samples, name, labels = {}) {
  const matches = (sample) => Object.entries(labels).every(([key, value]) => sample.labels[key] === value);
  return samples.find((sample) => sample.name === name && matches(sample))?.value;
}

export const scrape = async (port) => samplesOf(await (await fetch(`http://127.0.0.1:${port}/metrics`)).text());

/** Each series that the shipped alert rules read, as `{name, labels}`. */
export function seriesInAlerts() {
  const { groups } = parse(readFileSync(new URL('../../deploy/prometheus/alerts.yaml', import.meta.url), 'utf8'));
  const expressions = groups.flatMap(({ rules }) => rules.map(({ expr }) => expr)).join('\n');
  return [...expressions.matchAll(/(teardown_\w+)(?:\{(.*?)\})?/g)].map(([, name, matchers = '']) => ({
    name,
    labels: Object.fromEntries([...matchers.matchAll(/(\w+)!?="([^"]*)"/g)].map(([, key, text]) => [key, text])),
  }));
}
