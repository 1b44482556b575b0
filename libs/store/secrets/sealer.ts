import { createCipheriv, createDecipheriv, createHash, hkdfSync, randomBytes } from 'node:crypto';
import { SetupError } from '#settings';

const NONCE_BYTES = 12;
const TAG_BYTES = 16;

/** A bearer secret. It has 256 random bits, so a plain hash is safe to store. */
export const newToken = (prefix: string): string => `${prefix}_${randomBytes(32).toString('hex')}`;

export const hashToken = (token: string): string => createHash('sha256').update(token).digest('hex');

/** The current key seals new values. Any of the keys can open a value. */
export type SecretKeys = readonly [current: string, ...spare: string[]];

const derive = (secretKey: string, purpose: string, bytes: number): Buffer =>
  Buffer.from(hkdfSync('sha256', secretKey, 'paddock', purpose, bytes));

/** An id for a key, from which the key cannot be derived. */
export const keyIdOf = (secretKey: string): string => derive(secretKey, 'key id', 4).toString('hex');

export const sealedPrefix = (keyId: string): string => `v1.${keyId}.`;

/**
 * Encrypts with AES-256-GCM. A sealed value has the form `v1.KEY_ID.BYTES`, and opens only for the owner that it was
 * sealed for.
 */
export class Sealer {
  readonly #derived = new Map<string, { id: string; key: Buffer }>();

  /** @param keys Called at each use, since the keys may change while the process runs. */
  constructor(private readonly keys: () => SecretKeys) {}

  get keyIds(): { current: string; spare: string[] } {
    const [first, ...others] = this.keys();
    const current = this.#derive(first).id;
    return { current, spare: others.map((key) => this.#derive(key).id).filter((id) => id !== current) };
  }

  seal(secret: string, owner: string): string {
    const { id, key } = this.#derive(this.keys()[0]);
    const nonce = randomBytes(NONCE_BYTES);
    const cipher = createCipheriv('aes-256-gcm', key, nonce).setAAD(Buffer.from(owner));
    const body = Buffer.concat([cipher.update(secret, 'utf8'), cipher.final()]);
    return sealedPrefix(id) + Buffer.concat([nonce, cipher.getAuthTag(), body]).toString('base64url');
  }

  open(sealed: string, owner: string): string {
    const known = this.keys()
      .map((secretKey) => this.#derive(secretKey))
      .find(({ id }) => sealed.startsWith(sealedPrefix(id)));
    if (!known) {
      throw new SetupError(
        'This secret was stored under another PADDOCK_SECRET_KEY. Give that key as PADDOCK_SPARE_SECRET_KEY, or enter the secret again.',
      );
    }
    const bytes = Buffer.from(sealed.slice(sealedPrefix(known.id).length), 'base64url');
    const decipher = createDecipheriv('aes-256-gcm', known.key, bytes.subarray(0, NONCE_BYTES), {
      authTagLength: TAG_BYTES,
    })
      .setAAD(Buffer.from(owner))
      .setAuthTag(bytes.subarray(NONCE_BYTES, NONCE_BYTES + TAG_BYTES));
    return Buffer.concat([decipher.update(bytes.subarray(NONCE_BYTES + TAG_BYTES)), decipher.final()]).toString();
  }

  /** Like `open`, but returns null for a value that is forged, damaged, another owner's or sealed under an unknown key. */
  tryOpen(sealed: string, owner: string): string | null {
    try {
      return this.open(sealed, owner);
    } catch {
      return null;
    }
  }

  #derive(secretKey: string): { id: string; key: Buffer } {
    const derived = this.#derived.get(secretKey) ?? { id: keyIdOf(secretKey), key: derive(secretKey, 'seal', 32) };
    this.#derived.set(secretKey, derived);
    return derived;
  }
}
