import { ApiError } from '#protocol';
import { hashToken } from '../secrets/sealer.ts';
import { CrossTenant } from '../tenancy/cross-tenant.ts';

/** Lets `burst` attempts through at once, and after that one in every `everySeconds`. */
export interface RateLimit {
  key: string;
  burst: number;
  everySeconds: number;
}

/** Keys are sorted so that two attempts cannot deadlock, and hashed because people type passwords into email fields. */
const rowsOf = (limits: RateLimit[]): RateLimit[] =>
  limits.map((each) => ({ ...each, key: hashToken(each.key) })).toSorted((a, b) => (a.key < b.key ? -1 : 1));

const MIN_WAIT_MS = 10;

const TAKE = `
  INSERT INTO throttles AS old (key, clear_at) VALUES ($1, clock_timestamp() + $2 * interval '1 s')
  ON CONFLICT (key) DO UPDATE SET clear_at = greatest(old.clear_at, clock_timestamp()) + $2 * interval '1 s'
  WHERE old.clear_at + $2 * interval '1 s' <= clock_timestamp() + $3 * interval '1 s' RETURNING key`;

const REFUND = "UPDATE throttles SET clear_at = clear_at - $2 * interval '1 s' WHERE key = $1";

const WAIT = `
  SELECT (extract(epoch FROM clear_at - clock_timestamp())::float8 + $2 - $3) * 1000 AS ms FROM throttles WHERE key = $1`;

/** Rate limits for sign-ins and for tenants' requests, shared by all gateways. */
export class Throttles extends CrossTenant {
  /** Takes one attempt from each limit, or throws and takes none, so that a refused attempt never lengthens the wait. */
  spend(limits: RateLimit[]): Promise<void> {
    return this.transact(async (tx) => {
      const waits = await Promise.all(
        rowsOf(limits).map(async ({ key, burst, everySeconds }) => {
          const [row] = await tx.query<{ ahead: number }>(
            `INSERT INTO throttles AS old (key, clear_at) VALUES ($1, clock_timestamp() + $2 * interval '1 s')
             ON CONFLICT (key) DO UPDATE SET clear_at = greatest(old.clear_at, clock_timestamp()) + $2 * interval '1 s'
             RETURNING extract(epoch FROM clear_at - clock_timestamp())::float8 AS ahead`,
            [key, everySeconds],
          );
          return Math.ceil((row?.ahead ?? 0) - burst * everySeconds);
        }),
      );
      const seconds = Math.max(...waits);
      if (seconds <= 0) return;
      throw new ApiError('rate_limited', `There were too many attempts. Try again in ${seconds} s.`, {
        retry_after_seconds: seconds,
      });
    });
  }

  /** Takes `count` attempts in one round trip and resolves to 0, or takes none and resolves to the milliseconds to wait. */
  tryTake({ key, burst, everySeconds }: RateLimit, count: number): Promise<number> {
    const values = [hashToken(key), count * everySeconds, burst * everySeconds];
    return this.transact(async (tx) => {
      // Losing a count in a crash is harmless, so the commit does not wait for the disk.
      tx.send('SET LOCAL synchronous_commit = off');
      const [taken, [row]] = await Promise.all([tx.query(TAKE, values), tx.lastQuery<{ ms: number }>(WAIT, values)]);
      return taken.length > 0 ? 0 : Math.max(MIN_WAIT_MS, row?.ms ?? 0);
    });
  }

  /** Gives back only one attempt, because a successful sign-in must not erase other people's failed ones. */
  async refund(limits: RateLimit[]): Promise<void> {
    await this.transact(async (tx) => {
      for (const { key, everySeconds } of rowsOf(limits)) tx.send(REFUND, [key, everySeconds]);
    });
  }
}
