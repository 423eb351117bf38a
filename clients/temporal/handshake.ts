import { isIP } from 'node:net';
import { connect } from 'node:tls';
import type { TLSConfig } from '@temporalio/client';
import { SECOND } from '../../model/duration.js';
import { codeOf } from '../../model/file-errors.js';
import type { ConnectionOptions } from './settings.js';

const PATIENCE_MS = 2 * SECOND;
const SET_CLIENT_PAIR = 'TEMPORAL_TLS_CLIENT_CERT_PATH and TEMPORAL_TLS_CLIENT_KEY_PATH';

/** `secure`: the server's side of the handshake was accepted. `code`: why the connection ended, if it did. */
function shakeHands(address: string, tls: TLSConfig, verify: boolean): Promise<{ secure: boolean; code?: string }> {
  const { hostname, port } = new URL(`grpc://${address}`);
  const host = hostname.replace(/^\[|\]$/g, '');
  const bytes = (data?: Uint8Array): Buffer | undefined => data && Buffer.from(data);
  return new Promise((resolve) => {
    let secure = false;
    const socket = connect({
      host,
      port: Number(port || 7233),
      servername: tls.serverNameOverride ?? (isIP(host) ? undefined : host),
      ca: bytes(tls.serverRootCACertificate),
      cert: bytes(tls.clientCertPair?.crt),
      key: bytes(tls.clientCertPair?.key),
      rejectUnauthorized: verify,
      ALPNProtocols: ['h2'],
      timeout: PATIENCE_MS,
    });
    const end = (code?: string): void => {
      resolve({ secure, code });
      socket.destroy();
    };
    // With TLS 1.3 a client certificate is judged after the handshake, so only the server's first bytes mean success.
    socket.on('secureConnect', () => (secure = true));
    socket.on('error', (error) => {
      end(codeOf(error));
    });
    for (const [event, code] of [['data'], ['timeout'], ['end', 'CLOSED']] as const) {
      socket.on(event, () => {
        end(code);
      });
    }
  });
}

/** gRPC does not say why it could not connect. A handshake of our own, which sends no request, often does. */
export async function explainHandshake({ address, tls }: ConnectionOptions): Promise<string | undefined> {
  const own = typeof tls === 'object' && tls !== null ? tls : {};
  const { secure, code = '' } = await shakeHands(address, own, !!tls);
  if (code === 'ECONNREFUSED') return 'the connection is refused. Check the address, or use --local';
  if (code === 'ENOTFOUND') return 'there is no such host. Check the address, or use --local';
  if (!tls) return secure || /ALERT/.test(code) ? 'it expects TLS. Set TEMPORAL_TLS=true' : undefined;
  if (/WRONG_VERSION_NUMBER|PACKET_LENGTH/.test(code)) return 'it does not speak TLS. Set TEMPORAL_TLS=false';
  if (code === 'ERR_TLS_CERT_ALTNAME_INVALID')
    return 'its certificate is for another name. Check the address, or set TEMPORAL_TLS_SERVER_NAME';
  if (/^CERT_(HAS_EXPIRED|NOT_YET_VALID)$/.test(code)) return 'its certificate has expired, or is not valid yet';
  if (/SELF_SIGNED|UNABLE_TO_(VERIFY|GET)|CERT_(UNTRUSTED|SIGNATURE)/.test(code)) {
    const which = own.serverRootCACertificate ? 'the given CA' : 'a CA that this machine trusts';
    return `its certificate is not signed by ${which}. Set TEMPORAL_TLS_SERVER_CA_CERT_PATH to the CA that signed it`;
  }
  if (!(secure && code !== '') && !/ALERT_.*(CERTIFICATE|UNKNOWN_CA|HANDSHAKE_FAILURE)/.test(code)) return undefined;
  return own.clientCertPair
    ? `it turned the client certificate down. Check its issuer and its dates, in ${SET_CLIENT_PAIR}`
    : `it wants a client certificate. Set ${SET_CLIENT_PAIR}`;
}
