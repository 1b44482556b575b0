import type { Resolve } from './check.ts';

const MAX_WAITING = 256;

/**
 * The system's resolver runs on two threads that the whole process shares, and whoever owns a name decides how long it
 * takes. So each tenant gets one look-up at a time, and cannot hold up the others' or the requests to models.
 */
export class Lookups {
  /** By tenant, then by host, in the order of asking. */
  readonly #waiting = new Map<string, Map<string, ReturnType<Resolve>>>();

  constructor(private readonly resolve: Resolve) {}

  async for(tenantId: string, host: string): ReturnType<Resolve> {
    const waiting = this.#waiting.get(tenantId) ?? new Map<string, ReturnType<Resolve>>();
    const asked = waiting.get(host);
    if (asked) return asked;
    if (waiting.size >= MAX_WAITING) throw new Error(`${MAX_WAITING} other names are waiting to be looked up`);
    const answer = Promise.allSettled([...waiting.values()].slice(-1))
      .then(() => this.resolve(host))
      .finally(() => {
        waiting.delete(host);
        if (waiting.size === 0) this.#waiting.delete(tenantId);
      });
    this.#waiting.set(tenantId, waiting.set(host, answer));
    return answer;
  }
}
