// The two kinds of X.509 certificate that the proxy needs (RFC 5280), in DER. Nothing here parses anything. A library
// for this takes half a second to load, which every worker would pay before its first sandbox.
import { createHash, randomBytes, sign, X509Certificate, type KeyObject } from 'node:crypto';
import ipaddr from 'ipaddr.js';

const DAY_MS = 86_400_000;

function element(tag: number, ...content: Uint8Array[]): Buffer {
  const body = Buffer.concat(content);
  const { length } = body;
  const size = length < 0x80 ? [length] : length < 0x100 ? [0x81, length] : [0x82, length >> 8, length & 0xff];
  return Buffer.concat([Buffer.of(tag, ...size), body]);
}

const sequence = (...content: Uint8Array[]): Buffer => element(0x30, ...content);
const integer = (bytes: Uint8Array): Buffer => element(0x02, bytes);
const octets = (bytes: Uint8Array): Buffer => element(0x04, bytes);
const oid = (hex: string): Buffer => element(0x06, Buffer.from(hex, 'hex'));
const TRUE = element(0x01, Buffer.of(0xff));

const ECDSA_WITH_SHA256 = sequence(oid('2a8648ce3d040302'));
const COMMON_NAME = oid('550403');
const SERVER_AUTHENTICATION = oid('2b06010505070301');
const EXTENSIONS = {
  subjectKeyId: '551d0e',
  keyUsage: '551d0f',
  altNames: '551d11',
  constraints: '551d13',
  authorityKeyId: '551d23',
  extendedKeyUsage: '551d25',
};
const SIGNS_CERTIFICATES = element(0x03, Buffer.of(2, 0b0000_0100));
const SIGNS_HANDSHAKES = element(0x03, Buffer.of(7, 0b1000_0000));

const extension = (kind: keyof typeof EXTENSIONS, value: Buffer, critical = false): Buffer =>
  sequence(oid(EXTENSIONS[kind]), ...(critical ? [TRUE] : []), octets(value));

const nameOf = (name: string): Buffer =>
  sequence(element(0x31, sequence(COMMON_NAME, element(0x0c, Buffer.from(name)))));
const encoded = (key: KeyObject): Buffer => key.export({ type: 'spki', format: 'der' });
const idOf = (key: KeyObject): Buffer => createHash('sha256').update(encoded(key)).digest().subarray(0, 20);

function inDays(days: number): Buffer {
  const date = new Date(Date.now() + days * DAY_MS);
  const digits = date.toISOString().replaceAll(/\D/g, '').slice(0, 14);
  return date.getUTCFullYear() < 2050
    ? element(0x17, Buffer.from(`${digits.slice(2)}Z`))
    : element(0x18, Buffer.from(`${digits}Z`));
}

export interface Party {
  name: string;
  publicKey: KeyObject;
  privateKey: KeyObject;
}

function certify(subject: Party, issuer: Party, days: number, extensions: Buffer[]): string {
  const keyIds = [
    extension('subjectKeyId', octets(idOf(subject.publicKey))),
    extension('authorityKeyId', sequence(element(0x80, idOf(issuer.publicKey)))),
  ];
  const version3 = element(0xa0, integer(Buffer.of(2)));
  const serial = integer(Buffer.of(1, ...randomBytes(15)));
  const claims = sequence(
    version3,
    serial,
    ECDSA_WITH_SHA256,
    nameOf(issuer.name),
    sequence(inDays(-1), inDays(days)),
    nameOf(subject.name),
    encoded(subject.publicKey),
    element(0xa3, sequence(...keyIds, ...extensions)),
  );
  const signature = element(0x03, Buffer.of(0), sign('sha256', claims, issuer.privateKey));
  return new X509Certificate(sequence(claims, ECDSA_WITH_SHA256, signature)).toString();
}

export const rootCertificate = (root: Party, days: number): string =>
  certify(root, root, days, [
    extension('constraints', sequence(TRUE, integer(Buffer.of(0))), true),
    extension('keyUsage', SIGNS_CERTIFICATES, true),
  ]);

/** @param host A name or an address, without brackets. */
export function serverCertificate(host: string, server: Party, root: Party, days: number): string {
  const altName = ipaddr.isValid(host)
    ? element(0x87, Buffer.from(ipaddr.parse(host).toByteArray()))
    : element(0x82, Buffer.from(host));
  return certify(server, root, days, [
    extension('constraints', sequence(), true),
    extension('keyUsage', SIGNS_HANDSHAKES, true),
    extension('extendedKeyUsage', sequence(SERVER_AUTHENTICATION)),
    extension('altNames', sequence(altName)),
  ]);
}
