import { FairShare } from '#shares';
import type { Resolve } from './check.ts';
import { LOOKUPS_AT_ONCE } from './resolver.ts';

const MAX_WAITING = 256;

/** The owner of a name can make its look-up slow, so each tenant gets only its share of the resolver's threads. */
export class Lookups {
  readonly #shares = new FairShare(LOOKUPS_AT_ONCE);
  /** The look-ups in progress, by tenant and then by host. Callers that want the same host share one. */
  readonly #waiting = new Map<string, Map<string, ReturnType<Resolve>>>();

  constructor(private readonly resolve: Resolve) {}

  async for(tenantId: string, host: string): ReturnType<Resolve> {
    const waiting = this.#waiting.get(tenantId) ?? new Map<string, ReturnType<Resolve>>();
    const pending = waiting.get(host);
    if (pending) return pending;
    if (waiting.size >= MAX_WAITING) throw new Error(`${MAX_WAITING} other names are waiting to be looked up`);
    const answer = this.#shares
      .within(tenantId, () => this.resolve(host))
      .finally(() => {
        waiting.delete(host);
        if (waiting.size === 0) this.#waiting.delete(tenantId);
      });
    this.#waiting.set(tenantId, waiting.set(host, answer));
    return answer;
  }
}
