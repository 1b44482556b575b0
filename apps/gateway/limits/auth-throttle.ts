import { setTimeout as sleep } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import { ApiError } from '#protocol';
import { FairShare } from '#shares';
import { hashToken } from '#store';

const MAX_PER_MINUTE = 1200;
const MINUTE_MS = 60_000;
const CONCURRENT_LOOKUPS = 8;
const QUEUE_TIMEOUT_MS = 10_000;
/** Between two requests to public routes, of addresses that are past their limit. */
const PACE_MS = 5;
/** The share of all credentials that this gateway has not yet seen work. */
const UNKNOWN = 'unknown';
/** The share of those that have only been forbidden things, as a suspended tenant's are. */
const FORBIDDEN = 'forbidden';

const tooMany = (seconds: number): ApiError =>
  new ApiError(
    'rate_limited',
    `This address made over ${MAX_PER_MINUTE} requests in a minute with no valid key or sign-in. Send a valid one, or try again in ${seconds} s.`,
    { retry_after_seconds: seconds },
  );

/** Counts by address, for a minute from the first count. */
class AddressCounter {
  private readonly counts = new LRUCache<string, number>({ max: 10_000, ttl: MINUTE_MS, noUpdateTTL: true });

  add(address: string): void {
    this.counts.set(address, (this.counts.get(address) ?? 0) + 1);
  }

  /** 0 while the address is within its limit. */
  secondsOver(address: string): number {
    if ((this.counts.get(address) ?? 0) < MAX_PER_MINUTE) return 0;
    return Math.max(1, Math.ceil(this.counts.getRemainingTTL(address) / 1000));
  }
}

/**
 * Limits callers who have no valid credential, and shares out the look-ups of all credentials. Many callers can have one
 * proxy's address, so nobody is refused for their address alone. Past its limit, an address's unknown credentials are
 * looked up one at a time, and only those that fail are refused.
 */
export class AuthThrottle {
  /** Whose share a credential's look-up uses, by its hash. This admits nobody: each request is still looked up. */
  private readonly owners = new LRUCache<string, string>({ max: 100_000 });
  private readonly failures = new AddressCounter();
  private readonly publicRequests = new AddressCounter();
  private readonly slowLane = new FairShare(1, { ms: QUEUE_TIMEOUT_MS, error: () => tooMany(QUEUE_TIMEOUT_MS / 1000) });
  private readonly lookups = new FairShare(CONCURRENT_LOOKUPS, {
    ms: QUEUE_TIMEOUT_MS,
    error: () => new ApiError('unavailable', 'The database is away or busy, so nothing was done. Try again.'),
  });

  /** @param lookUp Looks the credential up, and throws unless its caller may go on. */
  async run<Result>(
    address: string,
    credential: string | undefined,
    lookUp: () => Promise<Result>,
    ownerOf: (result: Result) => string,
  ): Promise<Result> {
    const hash = hashToken(credential ?? '');
    const owner = this.owners.get(hash);
    const slowed = owner === undefined && this.failures.secondsOver(address) > 0;
    try {
      if (credential === undefined) return await lookUp();
      const result = await (slowed
        ? this.slowLane.within(address, lookUp)
        : this.lookups.within(owner ?? UNKNOWN, lookUp));
      this.owners.set(hash, ownerOf(result));
      return result;
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      if (error.status === 403 && owner === undefined) this.owners.set(hash, FORBIDDEN);
      if (error.code !== 'unauthenticated') throw error;
      this.owners.delete(hash);
      const seconds = this.failures.secondsOver(address);
      this.failures.add(address);
      throw seconds > 0 ? tooMany(seconds) : error;
    }
  }

  /** For a route that needs no credential. Signing in is one, so these are slowed down rather than refused. */
  async slowDown(address: string): Promise<void> {
    if (this.publicRequests.secondsOver(address) > 0) await this.slowLane.within(address, () => sleep(PACE_MS));
    this.publicRequests.add(address);
  }
}
