import { FairShare } from '#shares';
import type { Resolve } from './check.ts';
import { LOOKUPS_AT_ONCE } from './resolver.ts';

const MAX_WAITING = 256;

/** Whoever owns a name decides how long it takes to look up, so each tenant gets only its share of the resolver's threads. */
export class Lookups {
  readonly #shares = new FairShare(LOOKUPS_AT_ONCE);
  /** By tenant, then by host. */
  readonly #waiting = new Map<string, Map<string, ReturnType<Resolve>>>();

  constructor(private readonly resolve: Resolve) {}

  async for(tenantId: string, host: string): ReturnType<Resolve> {
    const waiting = this.#waiting.get(tenantId) ?? new Map<string, ReturnType<Resolve>>();
    const asked = waiting.get(host);
    if (asked) return asked;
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
