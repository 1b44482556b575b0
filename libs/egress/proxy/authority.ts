import { createPrivateKey, KeyObject, randomBytes, subtle, type webcrypto } from 'node:crypto';
import { isIP } from 'node:net';
import { createSecureContext, type SecureContext } from 'node:tls';
import type { Extension, PublicKey } from '@peculiar/x509';
import { LRUCache } from 'lru-cache';

const DAY_MS = 86_400_000;
/** Nothing renews the root, so it outlasts any installation. */
const ROOT_DAYS = 36_500;
const SERVER_DAYS = 30;

const KEY_ALGORITHM = { name: 'ECDSA', namedCurve: 'P-256' };

/** A root certificate and its private key, both in PEM. */
export interface AuthorityRoot {
  certificate: string;
  key: string;
}

const newKeys = () => subtle.generateKey(KEY_ALGORITHM, true, ['sign', 'verify']);
const pemOf = (key: webcrypto.CryptoKey) => KeyObject.from(key).export({ type: 'pkcs8', format: 'pem' }).toString();

/** The library takes about 0.2 s to load, so it is imported here and not when the process starts. */
async function loadX509() {
  await import('reflect-metadata');
  return import('@peculiar/x509');
}

interface Signer {
  name: string;
  privateKey: webcrypto.CryptoKey;
  publicKey: webcrypto.CryptoKey | PublicKey;
}

async function sign(
  signer: Signer,
  subject: string,
  publicKey: webcrypto.CryptoKey,
  days: number,
  extensions: Extension[],
) {
  const x509 = await loadX509();
  const certificate = await x509.X509CertificateGenerator.create({
    subject,
    issuer: signer.name,
    publicKey,
    signingKey: signer.privateKey,
    signingAlgorithm: { name: 'ECDSA', hash: 'SHA-256' },
    notBefore: new Date(Date.now() - DAY_MS),
    notAfter: new Date(Date.now() + days * DAY_MS),
    // Strict verifiers, such as Python's, require both key identifiers.
    extensions: [
      await x509.SubjectKeyIdentifierExtension.create(publicKey),
      await x509.AuthorityKeyIdentifierExtension.create(signer.publicKey),
      ...extensions,
    ],
  });
  return `${certificate.toString('pem')}\n`;
}

export async function createAuthorityRoot(): Promise<AuthorityRoot> {
  const [x509, keys] = await Promise.all([loadX509(), newKeys()]);
  const name = `CN=Paddock sandbox CA ${randomBytes(4).toString('hex')}`;
  const certificate = await sign({ name, ...keys }, name, keys.publicKey, ROOT_DAYS, [
    new x509.BasicConstraintsExtension(true, 0, true),
    new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign, true),
  ]);
  return { certificate, key: pemOf(keys.privateKey) };
}

/** Issues the certificates with which the proxy stands in for a host. */
export class CertificateAuthority {
  readonly #contexts = new LRUCache<string, SecureContext>({
    max: 500,
    ttl: DAY_MS,
    fetchMethod: async (host) => createSecureContext(await this.issue(host)),
    // A connection still gets its certificate if the entry is evicted while it is being signed.
    ignoreFetchAbort: true,
  });

  /** @param root Called for each certificate, and never before the first is needed. */
  constructor(private readonly root: () => Promise<AuthorityRoot>) {}

  /** @param host A name or an address, without brackets. */
  async issue(host: string): Promise<{ cert: string; key: string }> {
    const [x509, root, keys] = await Promise.all([loadX509(), this.root(), newKeys()]);
    const { subject: name, publicKey } = new x509.X509Certificate(root.certificate);
    const der = createPrivateKey(root.key).export({ type: 'pkcs8', format: 'der' });
    const privateKey = await subtle.importKey('pkcs8', der, KEY_ALGORITHM, false, ['sign']);
    const cert = await sign({ name, publicKey, privateKey }, 'CN=Paddock sandbox proxy', keys.publicKey, SERVER_DAYS, [
      new x509.BasicConstraintsExtension(false, undefined, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
      new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth]),
      new x509.SubjectAlternativeNameExtension([{ type: isIP(host) ? 'ip' : 'dns', value: host }]),
    ]);
    return { cert, key: pemOf(keys.privateKey) };
  }

  contextFor(host: string): Promise<SecureContext> {
    return this.#contexts.forceFetch(host);
  }
}
