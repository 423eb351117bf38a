import { BlockList, isIP } from 'node:net';
import { UsageError } from '../../model/errors.js';
import type { Context } from './context.js';

/** The kubeconfig's proxy-url, else the environment's proxy under the rules that kubectl has from Go. */
export function proxyFor({ server, cluster }: Pick<Context, 'server' | 'cluster'>): string | undefined {
  const proxy = cluster['proxy-url'] ?? fromEnvironment(new URL(server));
  if (proxy === undefined) return undefined;
  const url = URL.parse(proxy.includes('://') ? proxy : `http://${proxy}`);
  if (url !== null && /^(?:https?|socks5h?):$/.test(url.protocol)) return url.href.replace(/^socks5:/, 'socks5h:');
  throw new UsageError(`${cluster.origin}: proxy-url or HTTPS_PROXY is not an http, https or socks5 URL.`);
}

export function isLoopback({ hostname }: URL): boolean {
  return hostname === 'localhost' || hostname === '[::1]' || (isIP(hostname) === 4 && hostname.startsWith('127.'));
}

function fromEnvironment(server: URL): string | undefined {
  const variable = (name: string): string => process.env[name] || process.env[name.toLowerCase()] || '';
  const proxy = variable(server.protocol === 'https:' ? 'HTTPS_PROXY' : 'HTTP_PROXY');
  if (proxy === '' || isLoopback(server)) return undefined;
  const exceptions = variable('NO_PROXY').toLowerCase().split(',');
  return exceptions.some((exception) => covers(exception.trim(), server)) ? undefined : proxy;
}

function covers(exception: string, server: URL): boolean {
  const host = server.hostname.replace(/^\[|\]$/g, '');
  if (exception === '*' || exception === host) return true;
  const [, network = '', bits] = /^(.+)\/(\d+)$/.exec(exception) ?? [];
  if (bits !== undefined) return inSubnet(host, network, Number(bits));
  const port = server.port || (server.protocol === 'https:' ? '443' : '80');
  const domain = exception.replace(new RegExp(`:${port}$`), '').replace(/^\*\./, '.');
  return domain === server.hostname || (domain !== '' && host.endsWith(domain.startsWith('.') ? domain : `.${domain}`));
}

function inSubnet(host: string, network: string, bits: number): boolean {
  const version = isIP(network);
  if (version === 0 || version !== isIP(host) || bits > (version === 4 ? 32 : 128)) return false;
  const family = version === 4 ? 'ipv4' : 'ipv6';
  const subnet = new BlockList();
  subnet.addSubnet(network, bits, family);
  return subnet.check(host, family);
}
