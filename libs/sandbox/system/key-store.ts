import { createHash } from 'node:crypto';

const JKS = { magic: 0xfe_ed_fe_ed, version: 2, trustedCertificate: 2, password: 'changeit', salt: 'Mighty Aphrodite' };

function int32(value: number): Buffer {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32BE(value);
  return bytes;
}

const shortText = (text: string): Buffer => Buffer.concat([int32(text.length).subarray(2), Buffer.from(text)]);

/** The Base64 of each certificate in a PEM text. */
export const certificatesIn = (pem: string): string[] =>
  [...pem.matchAll(/-----BEGIN CERTIFICATE-----([^-]+)-----END/g)].map(([, text = '']) => text.replaceAll(/\s/g, ''));

/** A trust store in the JKS format, which every Java reads. The runner may have no Java to make one with. */
export function javaKeyStore(pem: string): Buffer {
  const entries = certificatesIn(pem).map((text, index) => {
    const der = Buffer.from(text, 'base64');
    const [alias, createdAt] = [shortText(`authority-${index}`), Buffer.alloc(8)];
    return Buffer.concat([int32(JKS.trustedCertificate), alias, createdAt, shortText('X.509'), int32(der.length), der]);
  });
  const body = Buffer.concat([int32(JKS.magic), int32(JKS.version), int32(entries.length), ...entries]);
  const password = Buffer.from(JKS.password, 'utf16le').swap16();
  return Buffer.concat([body, createHash('sha1').update(password).update(JKS.salt).update(body).digest()]);
}
