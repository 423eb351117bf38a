import { createPrivateKey, X509Certificate } from 'node:crypto';
import type { TLSConfig } from '@temporalio/client';
import { UsageError } from '../../model/errors.js';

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
