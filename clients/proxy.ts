import { BlockList, isIP } from 'node:net';
import { UsageError } from '../model/errors.js';

/** `setting` names where the URL came from. The URL itself may hold a password. */
export function proxyUrl(text: string, setting: string): string {
  const url = URL.parse(text.includes('://') ? text : `http://${text}`);
  if (url !== null && /^(?:https?|socks5h?):$/.test(url.protocol)) return url.href.replace(/^socks5:/, 'socks5h:');
  throw new UsageError(`${setting} is not an http, https or socks5 URL.`);
}

/** The environment's proxy for a server, under the rules that kubectl has from Go. */
export function environmentProxy(server: URL): string | undefined {
  const name = server.protocol === 'https:' ? 'HTTPS_PROXY' : 'HTTP_PROXY';
  if (variable(name) === '' || isLoopback(server)) return undefined;
  const exceptions = variable('NO_PROXY').toLowerCase().split(',');
  return exceptions.some((exception) => covers(exception.trim(), server)) ? undefined : proxyUrl(variable(name), name);
}

export function environmentHasProxy(): boolean {
  return variable('HTTPS_PROXY') !== '' || variable('HTTP_PROXY') !== '';
}

export function isLoopback({ hostname }: URL): boolean {
  return hostname === 'localhost' || hostname === '[::1]' || (isIP(hostname) === 4 && hostname.startsWith('127.'));
}

function variable(name: string): string {
  return process.env[name] || process.env[name.toLowerCase()] || '';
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
