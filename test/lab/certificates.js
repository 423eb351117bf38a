import { generateKeyPairSync, randomBytes, sign } from 'node:crypto';

// Node can sign, but cannot build a certificate. This is as much DER as one needs.
function der(tag, ...parts) {
  const body = Buffer.concat(parts.map((part) => Buffer.from(part)));
  const { length } = body;
  const size = length < 128 ? [length] : length < 256 ? [0x81, length] : [0x82, length >> 8, length & 255];
  return Buffer.concat([Buffer.from([tag, ...size]), body]);
}
const sequence = (...parts) => der(0x30, ...parts);
const oid = (hex) => der(0x06, Buffer.from(hex, 'hex'));
const nameOf = (common) => sequence(der(0x31, sequence(oid('550403'), der(0x0c, common))));
const daysFromNow = (days) =>
  der(0x17, `${new Date(Date.now() + days * 86_400_000).toISOString().replace(/\D/g, '').slice(2, 14)}Z`);
const extension = (id, value) => sequence(oid(id), der(0x04, value));
const ECDSA_WITH_SHA256 = sequence(oid('2a8648ce3d040302'));

/** Unless it has an `issuer` it is a CA. Any other is valid for the DNS name `name`, and unless told, for 127.0.0.1. */
export function createCertificate(name, { issuer, isCa = !issuer, loopback = true, days = 2 } = {}) {
  const { publicKey, privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  const key = privateKey.export({ type: 'pkcs8', format: 'pem' });
  const alternativeNames = sequence(der(0x82, name), loopback ? der(0x87, [127, 0, 0, 1]) : []);
  const body = sequence(
    der(0xa0, der(0x02, [2])),
    der(0x02, [1], randomBytes(8)),
    ECDSA_WITH_SHA256,
    nameOf(issuer?.name ?? name),
    sequence(daysFromNow(-3), daysFromNow(days)),
    nameOf(name),
    publicKey.export({ type: 'spki', format: 'der' }),
    der(
      0xa3,
      sequence(!isCa ? extension('551d11', alternativeNames) : extension('551d13', sequence(der(0x01, [255])))),
    ),
  );
  const signed = sequence(body, ECDSA_WITH_SHA256, der(0x03, [0], sign('sha256', body, issuer?.key ?? key)));
  const lines = signed.toString('base64').match(/.{1,64}/g);
  return { name, key, cert: ['-----BEGIN CERTIFICATE-----', ...lines, '-----END CERTIFICATE-----\n'].join('\n') };
}
