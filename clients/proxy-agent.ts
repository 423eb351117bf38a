import { ProxyAgent } from 'proxy-agent';
import { environmentProxy } from './proxy.js';

/** Its message names neither the proxy nor the server. */
export class TunnelRefused extends Error {}

/**
 * Sends each request through the proxy that `choose` gives for it, or directly. A request's own timeout and signal take
 * effect only once it has a connection, so `timeout` is what ends the wait for a silent proxy.
 */
export function createProxyAgent(
  options: { timeout: number | undefined; keepAlive?: boolean },
  choose: (server: URL) => string | undefined = environmentProxy,
): ProxyAgent {
  return new ProxyAgent({
    ...options,
    getProxyForUrl(url, request) {
      // The library would pass the refusal off as the server's reply, where a 403 or a 404 means something else.
      request.once('proxyConnect', ({ statusCode = 200 }: { statusCode?: number }) => {
        if (statusCode !== 200) request.destroy(new TunnelRefused(`the proxy answered ${statusCode}`));
      });
      return choose(new URL(url)) ?? '';
    },
  });
}
