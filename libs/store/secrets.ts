import { createCipheriv, createDecipheriv, createHash, hkdfSync, randomBytes } from 'node:crypto';
import { SetupError } from '#settings';

const NONCE_BYTES = 12;
const TAG_BYTES = 16;

/** A bearer secret. It has 256 random bits, so a plain hash is safe to store. */
export const newToken = (prefix: string): string => `${prefix}_${randomBytes(32).toString('hex')}`;

export const hashToken = (token: string): string => createHash('sha256').update(token).digest('hex');

/** AES-256-GCM. A sealed value reads `v1.KEY_ID.BYTES`, and opens only for the owner that it was sealed for. */
export class Sealer {
  private readonly key: Buffer;
  private readonly prefix: string;

  constructor(secretKey: string) {
    const derive = (purpose: string, bytes: number) =>
      Buffer.from(hkdfSync('sha256', secretKey, 'paddock', purpose, bytes));
    this.key = derive('seal', 32);
    this.prefix = `v1.${derive('key id', 4).toString('hex')}.`;
  }

  seal(secret: string, owner: string): string {
    const nonce = randomBytes(NONCE_BYTES);
    const cipher = createCipheriv('aes-256-gcm', this.key, nonce).setAAD(Buffer.from(owner));
    const body = Buffer.concat([cipher.update(secret, 'utf8'), cipher.final()]);
    return this.prefix + Buffer.concat([nonce, cipher.getAuthTag(), body]).toString('base64url');
  }

  open(sealed: string, owner: string): string {
    if (!sealed.startsWith(this.prefix)) {
      throw new SetupError(
        'This secret was stored under another PADDOCK_SECRET_KEY. Restore that key, or enter the secret again.',
      );
    }
    const bytes = Buffer.from(sealed.slice(this.prefix.length), 'base64url');
    const decipher = createDecipheriv('aes-256-gcm', this.key, bytes.subarray(0, NONCE_BYTES), {
      authTagLength: TAG_BYTES,
    })
      .setAAD(Buffer.from(owner))
      .setAuthTag(bytes.subarray(NONCE_BYTES, NONCE_BYTES + TAG_BYTES));
    return Buffer.concat([decipher.update(bytes.subarray(NONCE_BYTES + TAG_BYTES)), decipher.final()]).toString();
  }
}
