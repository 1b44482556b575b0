import { setTimeout as sleep } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import { ApiError } from '#protocol';
import { FairShare } from '#shares';
import { hashToken } from '#store';

const MAX_PER_MINUTE = 1200;
const MINUTE_MS = 60_000;
const CONCURRENT_LOOKUPS = 8;
const QUEUE_TIMEOUT_MS = 10_000;
/** The delay between requests to public routes from addresses that are over their limit. */
const PACE_MS = 5;
/** The queue that is shared by all credentials which have not yet succeeded at this gateway. */
const UNKNOWN = 'unknown';
/** The queue that is shared by credentials which have only had 403 replies, such as a suspended tenant's. */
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
 * Limits callers without a valid credential, and schedules all credential look-ups fairly. Many callers can share one
 * proxy's address, so nobody is refused for their address alone. Once an address is over its limit, its unknown
 * credentials are looked up one at a time, and only the invalid ones are refused.
 */
export class AuthThrottle {
  /** The queue for each credential, by its hash. This is no authentication cache: every request is still looked up. */
  private readonly owners = new LRUCache<string, string>({ max: 100_000 });
  private readonly failures = new AddressCounter();
  private readonly publicRequests = new AddressCounter();
  private readonly slowQueue = new FairShare(1, {
    ms: QUEUE_TIMEOUT_MS,
    error: () => tooMany(QUEUE_TIMEOUT_MS / 1000),
  });
  private readonly lookups = new FairShare(CONCURRENT_LOOKUPS, {
    ms: QUEUE_TIMEOUT_MS,
    error: () => new ApiError('unavailable', 'The database is away or busy, so nothing was done. Try again.'),
  });

  /** @param lookUp Looks the credential up, and throws unless the request may proceed. */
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
        ? this.slowQueue.within(address, lookUp)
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

  /** Throttles a route that needs no credential. Signing in is such a route, so requests are delayed and not refused. */
  async slowDown(address: string): Promise<void> {
    if (this.publicRequests.secondsOver(address) > 0) await this.slowQueue.within(address, () => sleep(PACE_MS));
    this.publicRequests.add(address);
  }
}
