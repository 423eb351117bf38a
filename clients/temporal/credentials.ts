import { createPrivateKey, X509Certificate } from 'node:crypto';
import type { TLSConfig } from '@temporalio/client';
import { UsageError } from '../../model/errors.js';
import type { ConnectionOptions } from './settings.js';

/** A Secret often ends in a newline. gRPC's own error for a value that it cannot send quotes that value. */
export function headerValue(what: string, value: string): string {
  const trimmed = value.trim();
  if (/^[ -~]*$/.test(trimmed)) return trimmed;
  throw new UsageError(`${what} has a line break or a character that is not ASCII.`);
}

function parsed<Value>(trouble: string, parse: () => Value): Value {
  try {
    return parse();
  } catch {
    throw new UsageError(`Temporal TLS settings: ${trouble}.`);
  }
}

/** Left to the connection, each of these mistakes would look like a server that is down. */
export function checkPem({ serverRootCACertificate: ca, clientCertPair: pair }: TLSConfig): void {
  const certificate = (what: string, data: Uint8Array): X509Certificate =>
    parsed(`${what} is not a PEM certificate`, () => new X509Certificate(Buffer.from(data).toString()));
  if (ca) certificate('the server CA', ca);
  if (!pair) return;
  const own = certificate('the client certificate', pair.crt);
  const key = parsed('the client key is not an unencrypted PEM key', () =>
    createPrivateKey({ key: Buffer.from(pair.key), passphrase: '' }),
  );
  if (!own.checkPrivateKey(key))
    throw new UsageError('Temporal TLS settings: the client key does not belong to the client certificate.');
  if (Date.parse(own.validTo) < Date.now())
    throw new UsageError(`Temporal TLS settings: the client certificate expired on ${own.validTo}.`);
}

const CERTIFICATE = /-----BEGIN CERTIFICATE-----([^-]+)-----END CERTIFICATE-----/g;
/** What `openssl x509 -addtrust serverAuth` appends to a certificate. */
const TRUSTED_FOR_SERVERS = Buffer.from('300c300a06082b06010505070301', 'hex');

/**
 * For Node's TLS only. The worker's own TLS and the temporal CLI accept an intermediate as the CA. Node wants a root,
 * and the SDK has no way to pass `allowPartialTrustChain`, but a certificate that is marked as trusted ends a chain too.
 */
export function trustingIntermediates(options: ConnectionOptions): ConnectionOptions {
  const { tls } = options;
  if (typeof tls !== 'object' || !tls?.serverRootCACertificate) return options;
  const marked = Buffer.from(tls.serverRootCACertificate)
    .toString()
    .replace(CERTIFICATE, (_, body: string) => {
      const encoded = Buffer.concat([Buffer.from(body, 'base64'), TRUSTED_FOR_SERVERS]).toString('base64');
      const lines = encoded.replace(/.{1,64}/g, '$&\n');
      return `-----BEGIN TRUSTED CERTIFICATE-----\n${lines}-----END TRUSTED CERTIFICATE-----`;
    });
  return { ...options, tls: { ...tls, serverRootCACertificate: Buffer.from(marked) } };
}
