import { scrypt } from 'node:crypto';
import { promisify } from 'node:util';
import { ApiError } from '#protocol';
import { FairShare } from '#shares';

const COST = { N: 2 ** 15, r: 8, p: 3 };
const MAX_MEMORY_BYTES = 64 * 1024 * 1024;
const QUEUE_TIMEOUT_MS = 10_000;

const derive = promisify<string, string, number, object, Buffer>(scrypt);

const busy = (): ApiError =>
  new ApiError('rate_limited', 'This gateway is checking too many passwords at once. Try again in 5 s.', {
    retry_after_seconds: 5,
  });

// Node's thread pool has four threads, and one is left for reading files.
const threads = new FairShare(3, { ms: QUEUE_TIMEOUT_MS, error: busy });

/**
 * Slow by design, so it must not be called within a transaction.
 * @param address The caller's address, by which the threads are shared fairly.
 */
export async function hashPassword(password: string, salt: string, address: string): Promise<string> {
  // Keyboards differ in how they compose the same accented letter.
  const key = await threads.within(address, () =>
    derive(password.normalize('NFKC'), salt, 32, { ...COST, maxmem: MAX_MEMORY_BYTES }),
  );
  return `scrypt.${COST.N}.${COST.r}.${COST.p}.${key.toString('base64url')}`;
}
