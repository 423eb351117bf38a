import type { ConnectionOptions } from './settings.js';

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
