import { generateKeyPairSync, randomBytes } from 'node:crypto';
import { createSecureContext, type SecureContext } from 'node:tls';
import { LRUCache } from 'lru-cache';
import { rootCertificate, serverCertificate, type Party } from './certificate.ts';

const ROOT_DAYS = 3650;
const SERVER_DAYS = 30;
const REUSE_MS = 86_400_000;

const newParty = (name: string): Party => ({ name, ...generateKeyPairSync('ec', { namedCurve: 'P-256' }) });

/** A certificate authority whose key exists only in the memory of this process. */
export class Authority {
  readonly #root = newParty(`Paddock sandbox CA ${randomBytes(4).toString('hex')}`);
  readonly #server = newParty('Paddock sandbox proxy');
  readonly #contexts = new LRUCache<string, SecureContext>({ max: 500, ttl: REUSE_MS });
  /** In PEM, for those who should trust it. */
  readonly certificate = rootCertificate(this.#root, ROOT_DAYS);

  issue(host: string): { cert: string; key: string } {
    return {
      cert: serverCertificate(host, this.#server, this.#root, SERVER_DAYS),
      key: this.#server.privateKey.export({ type: 'pkcs8', format: 'pem' }).toString(),
    };
  }

  contextFor(host: string): SecureContext {
    const context = this.#contexts.get(host) ?? createSecureContext(this.issue(host));
    if (!this.#contexts.has(host)) this.#contexts.set(host, context);
    return context;
  }
}
