import { Injectable } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import { quotaInForce, ApiError } from '#protocol';
import { Store, type Caller } from '#store';

/** A gateway draws this share of a minute's requests at a time, and hands them out from memory. */
const DRAWN_SHARE = 0.01;

interface Purse {
  left: number;
  refusedUntil: number;
  drawing?: Promise<void>;
}

/** The quota requests_per_minute. A tenant has at most one query under way for it here, and a flood of refusals makes none. */
@Injectable()
export class RequestLimit {
  private readonly purses = new LRUCache<string, Purse>({ max: 10_000 });

  constructor(private readonly store: Store) {}

  /** Counts one request, or one frame that changes something. */
  async charge({ tenantId, quotas, credential }: Caller): Promise<void> {
    const limit = quotaInForce(quotas, 'requests_per_minute');
    if (limit === null || credential.type === 'operator') return;
    const key = `requests ${tenantId} ${limit}`;
    const purse = this.purses.get(key) ?? { left: 0, refusedUntil: 0 };
    this.purses.set(key, purse);
    while (purse.left === 0) {
      const seconds = Math.ceil((purse.refusedUntil - performance.now()) / 1000);
      if (seconds > 0) {
        throw new ApiError(
          'rate_limited',
          `This tenant may make ${limit} requests a minute (its quota requests_per_minute). Try again in ${seconds} s.`,
          { retry_after_seconds: seconds },
        );
      }
      await (purse.drawing ??= this.draw(purse, key, limit).finally(() => (purse.drawing = undefined)));
    }
    purse.left--;
  }

  private async draw(purse: Purse, key: string, limit: number): Promise<void> {
    const count = Math.max(1, Math.floor(limit * DRAWN_SHARE));
    const waitMs = await this.store.throttles.tryTake({ key, burst: limit, everySeconds: 60 / limit }, count);
    if (waitMs > 0) purse.refusedUntil = performance.now() + waitMs;
    else purse.left += count;
  }
}
