import { KeyObject, randomBytes, subtle, type webcrypto } from 'node:crypto';
import { isIP } from 'node:net';
import { createSecureContext, type SecureContext } from 'node:tls';
import type { Extension } from '@peculiar/x509';
import { LRUCache } from 'lru-cache';

const DAY_MS = 86_400_000;
const ROOT_DAYS = 3650;
const SERVER_DAYS = 30;

const newKeys = () => subtle.generateKey({ name: 'ECDSA', namedCurve: 'P-256' }, true, ['sign', 'verify']);

/** The library takes about 0.2 s to load, so it is imported here and not when the process starts. */
async function createRoot() {
  await import('reflect-metadata');
  const x509 = await import('@peculiar/x509');
  const [rootKeys, serverKeys] = await Promise.all([newKeys(), newKeys()]);
  const issuer = `CN=Paddock sandbox CA ${randomBytes(4).toString('hex')}`;

  const sign = async (subject: string, publicKey: webcrypto.CryptoKey, days: number, extensions: Extension[]) => {
    const certificate = await x509.X509CertificateGenerator.create({
      subject,
      issuer,
      publicKey,
      signingKey: rootKeys.privateKey,
      signingAlgorithm: { name: 'ECDSA', hash: 'SHA-256' },
      notBefore: new Date(Date.now() - DAY_MS),
      notAfter: new Date(Date.now() + days * DAY_MS),
      // Strict verifiers, such as Python's, require both key identifiers.
      extensions: [
        await x509.SubjectKeyIdentifierExtension.create(publicKey),
        await x509.AuthorityKeyIdentifierExtension.create(rootKeys.publicKey),
        ...extensions,
      ],
    });
    return `${certificate.toString('pem')}\n`;
  };

  return {
    certificate: await sign(issuer, rootKeys.publicKey, ROOT_DAYS, [
      new x509.BasicConstraintsExtension(true, 0, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign, true),
    ]),
    issue: async (host: string) => ({
      key: KeyObject.from(serverKeys.privateKey).export({ type: 'pkcs8', format: 'pem' }).toString(),
      cert: await sign('CN=Paddock sandbox proxy', serverKeys.publicKey, SERVER_DAYS, [
        new x509.BasicConstraintsExtension(false, undefined, true),
        new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
        new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth]),
        new x509.SubjectAlternativeNameExtension([{ type: isIP(host) ? 'ip' : 'dns', value: host }]),
      ]),
    }),
  };
}

/** A certificate authority whose key exists only in the memory of this process. */
export class CertificateAuthority {
  #root: ReturnType<typeof createRoot> | undefined;
  readonly #contexts = new LRUCache<string, SecureContext>({
    max: 500,
    ttl: DAY_MS,
    fetchMethod: async (host) => createSecureContext(await this.issue(host)),
    // A connection still gets its certificate if the entry is evicted while it is being signed.
    ignoreFetchAbort: true,
  });

  /** The root certificate in PEM, for the clients that should trust it. */
  async certificate(): Promise<string> {
    return (await (this.#root ??= createRoot())).certificate;
  }

  /** @param host A name or an address, without brackets. */
  async issue(host: string): Promise<{ cert: string; key: string }> {
    return (await (this.#root ??= createRoot())).issue(host);
  }

  contextFor(host: string): Promise<SecureContext> {
    return this.#contexts.forceFetch(host);
  }
}
