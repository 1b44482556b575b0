import { scrypt } from 'node:crypto';
import { promisify } from 'node:util';
import pLimit from 'p-limit';
import { Refusal } from '#protocol';

const COST = { N: 2 ** 15, r: 8, p: 3 };
const MAX_MEMORY_BYTES = 64 * 1024 * 1024;
const MAX_WAITING = 64;

const derive = promisify<string, string, number, object, Buffer>(scrypt);

// Half of Node's thread pool, which also resolves host names and reads files.
const limit = pLimit(2);

/** Slow by design, so it must not be called within a transaction. */
export async function hashPassword(password: string, salt: string): Promise<string> {
  if (limit.pendingCount >= MAX_WAITING) {
    throw new Refusal('rate_limited', 'This gateway is checking too many passwords at once. Try again in 5 s.', {
      retry_after_seconds: 5,
    });
  }
  // Keyboards differ in how they compose the same accented letter.
  const key = await limit(() => derive(password.normalize('NFKC'), salt, 32, { ...COST, maxmem: MAX_MEMORY_BYTES }));
  return `scrypt.${COST.N}.${COST.r}.${COST.p}.${key.toString('base64url')}`;
}
