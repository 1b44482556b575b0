// Which session may have a worker, and when: pools, suspension, tenants' caps and fair order are all decided here.
import { setImmediate as nextTurn } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import { DEFAULT_QUOTAS, quotaInForce, type Quotas } from '#protocol';
import { FairShare } from '#shares';
import type { Database } from '../database.ts';
import type { SessionLog } from '../log/session-log.ts';
import type { SessionRef } from '../queue.ts';
import { DEFAULT_POOL, type Scope } from '../scope.ts';

interface Waiting extends SessionRef {
  epoch: number;
  quotas: Quotas;
  jobHost: string | null;
  waitedMs?: number;
}

export type Wakers = Pick<Scope, 'queues' | 'bus'>;

const SWEEP_BATCH = 500;
/** A wake-up that took longer than this has stood in a backlog, whose order is not the fair one. */
const PROMPT_MS = 250;
const FIRST_REMINDER_MS = 3000;
/** Counting a tenant's turns takes a lock and a query, which the default cap is not worth while a worker has so few. */
const UNCOUNTED_TURNS = 32;

/** `quotaInForce` for the tenant `t`. */
const CAP = `coalesce((t.quotas ->> 'max_concurrent_turns')::int,
  CASE WHEN t.quotas -> 'unlimited' ? 'max_concurrent_turns' THEN NULL ELSE ${DEFAULT_QUOTAS.max_concurrent_turns} END)`;

export const poolOf = (quotas: Quotas): string => quotas.pool ?? DEFAULT_POOL;

/**
 * The job's id holds the lease's epoch. Wake-ups for one wait therefore merge, while one that arrives as the session's
 * last job is finishing is a new job and is not dropped. A job can also be stuck with a worker that died before it took
 * the lease, so the id changes each time the wait has doubled.
 */
export async function wake({ queues, bus }: Wakers, waiting: Waiting, delayMs = 0): Promise<void> {
  const { tenantId, sessionId, epoch, quotas, jobHost, waitedMs = 0 } = waiting;
  if (jobHost) {
    // Only that worker may take it, so there is no queue to share. A wake-up for later is left to the sweeper.
    if (delayMs <= 0) bus.publish('worker', jobHost, { type: 'wake', tenantId, sessionId });
    return;
  }
  const reminder = Math.floor(Math.log2(1 + waitedMs / FIRST_REMINDER_MS));
  const jobId = `${sessionId}-${epoch}-${reminder}`;
  const options = delayMs > 0 ? { jobId: `${jobId}-later`, delay: delayMs + 5 } : { jobId };
  await queues.add('turns', poolOf(quotas), { tenantId, sessionId }, options);
}

export interface Applicant {
  id: string;
  pool: string;
  /** How many of the tenant's turns the worker has, this one included. */
  turns: number;
}

/** Whether this worker may take the session's lease now. */
export async function admits({ tx, tenantId }: Scope, log: SessionLog, worker: Applicant): Promise<boolean> {
  const { quotas, suspended } = log.tenant;
  const { dueAt, jobHost } = log.session;
  const ours = jobHost ? jobHost === worker.id : poolOf(quotas) === worker.pool;
  if (!dueAt || dueAt > log.now || log.leased || suspended || !ours) return false;
  const cap = quotaInForce(quotas, 'max_concurrent_turns');
  if (cap === null || (quotas.max_concurrent_turns === undefined && worker.turns <= UNCOUNTED_TURNS)) return true;
  tx.lock(`turns of ${tenantId}`);
  const [driven] = await tx.query<{ count: number }>(
    'SELECT count(*)::int FROM sessions WHERE tenant_id = $1 AND due_at IS NOT NULL AND lease_until > $2',
    [tenantId, log.now],
  );
  return (driven?.count ?? 0) < cap;
}

const WAITING = `
  SELECT "tenantId", "sessionId", epoch, quotas, "jobHost", extract(epoch FROM now() - since)::float8 * 1000 AS "waitedMs",
    count(*) OVER ()::int AS total FROM (
    SELECT s.tenant_id AS "tenantId", s.id AS "sessionId", s.lease_epoch AS epoch, t.quotas, s.job_host AS "jobHost", s.due_at, driven,
      ${CAP} AS cap, greatest(s.due_at, s.lease_until) AS since,
      row_number() OVER (PARTITION BY s.tenant_id ORDER BY driven DESC, s.due_at) AS place
    FROM sessions s JOIN tenants t ON t.id = s.tenant_id, LATERAL coalesce(s.lease_until > now(), false) AS driven
    WHERE s.due_at <= now() AND t.suspended_at IS NULL AND coalesce(t.quotas ->> 'pool', '${DEFAULT_POOL}') = $1
      AND ($2::text IS NULL OR s.tenant_id = $2)
  ) AS due
  WHERE NOT driven AND place <= coalesce(cap, place)
  ORDER BY place, due_at LIMIT ${SWEEP_BATCH}`;

export interface Backlog {
  sessions: number;
  /** Of those that wait for the queue. */
  longestWaitMs: number;
  /** The same, of those that were queued just now. */
  longestQueuedMs: number;
}

/**
 * Finds whatever is due, not being driven and within its tenant's cap, and queues it, taking the tenants in turn.
 * @param roomFor How many of a tenant's sessions are worth queueing. More would only stand in front of other tenants'.
 */
export async function wakeWaiting(
  database: Database,
  wakers: Wakers,
  pool: string,
  roomFor: (tenantId: string) => number,
  tenantId?: string,
): Promise<Backlog> {
  const reach = tenantId ? { tenantId } : 'all tenants';
  const waiting = await database.query<Required<Waiting> & { total: number }>(reach, WAITING, [pool, tenantId]);
  const seen = new Map<string, number>();
  const woken = waiting.filter((session) => {
    if (session.jobHost) return true;
    const ahead = seen.get(session.tenantId) ?? 0;
    seen.set(session.tenantId, ahead + 1);
    return ahead < roomFor(session.tenantId);
  });
  for (const session of woken) await wake(wakers, session);
  const longestOf = (sessions: typeof waiting): number =>
    Math.max(0, ...sessions.map(({ waitedMs, jobHost }) => (jobHost ? 0 : waitedMs)));
  return { sessions: waiting[0]?.total ?? 0, longestWaitMs: longestOf(waiting), longestQueuedMs: longestOf(woken) };
}

interface Claimant {
  tenantId: string;
  driven: number;
  cap: number | null;
  /** Oldest first. */
  sessionIds: string[];
}

const CLAIMANTS = `
  SELECT * FROM (
    SELECT t.id AS "tenantId", ${CAP} AS cap, count(*) FILTER (WHERE taken)::int AS driven,
      (array_agg(s.id ORDER BY s.due_at) FILTER (WHERE NOT taken AND s.due_at <= now() AND s.id <> ALL($4)
        AND coalesce(s.job_host = $1, coalesce(t.quotas ->> 'pool', '${DEFAULT_POOL}') = $2)))[1:$5] AS "sessionIds",
      min(s.due_at) FILTER (WHERE NOT taken) AS since
    FROM sessions s JOIN tenants t ON t.id = s.tenant_id,
      LATERAL coalesce(s.id = ANY($3) OR s.lease_until > now(), false) AS taken
    WHERE s.due_at IS NOT NULL AND t.suspended_at IS NULL GROUP BY t.id
  ) AS tenants WHERE "sessionIds" IS NOT NULL ORDER BY since`;

export interface SchedulerWorker {
  id: string;
  pool: string;
  /** The sessions whose leases it is just taking. */
  starting(): string[];
  slots: number;
  open(): boolean;
  /** Resolves to whether it got the session's lease, once it has let go of it. It never rejects. */
  drive(session: SessionRef): Promise<boolean>;
}

interface Placed {
  session: SessionRef;
  release(): void;
}

/**
 * Fair order for one worker. No tenant takes more than its share of the slots. The queue is first come, first served, which
 * is fair only while nobody waits. Under a backlog a wake-up merely opens a slot, and Postgres says whose it is: the
 * tenant's with the fewest turns under way, and among equals the one's that this worker served longest ago.
 */
export class FairScheduler {
  readonly shares: FairShare;
  private readonly servedAt = new LRUCache<string, number>({ max: 10_000 });
  /** Offered and not leased, so that a session which cannot be driven is not offered in a loop. */
  private readonly passedOver = new LRUCache<string, true>({ max: 1000, ttl: 1000 });
  private readonly askers: ((placed: Placed | undefined) => void)[] = [];
  private answering = false;
  private served = 0;

  constructor(
    private readonly database: Database,
    private readonly taker: SchedulerWorker,
  ) {
    this.shares = new FairShare(taker.slots);
  }

  /** Uses the slot that a wake-up got, for as long as anything waits for one. With no backlog it makes no query. */
  async serve(woken: SessionRef, queuedAt: number): Promise<void> {
    const { taker, shares } = this;
    // The session stays due. The next slot to come free here asks for it, and other workers' sweeps queue it again.
    if (shares.roomFor(woken.tenantId) === 0) return;
    // While freed slots are asking whose they are, only a tenant that has none here may go ahead of the answer.
    const jumps = this.answering && shares.heldBy(woken.tenantId) > 0;
    const prompt = !jumps && Date.now() - queuedAt < PROMPT_MS && this.place(woken);
    if (prompt) {
      const leased = await taker.drive(woken);
      const othersMayWait = this.answering || shares.free <= shares.reserved;
      prompt.release();
      if (leased && !othersMayWait) return;
    }
    while (taker.open()) {
      const placed = await this.next();
      if (!placed) return;
      if (!(await taker.drive(placed.session))) this.passedOver.set(placed.session.sessionId, true);
      placed.release();
    }
  }

  private place(session: SessionRef): Placed | undefined {
    const release = this.shares.take(session.tenantId);
    if (!release) return undefined;
    this.servedAt.set(session.tenantId, ++this.served);
    return { session, release };
  }

  private next(): Promise<Placed | undefined> {
    return new Promise((resolve) => {
      this.askers.push(resolve);
      if (!this.answering) void this.answer();
    });
  }

  /** One query at a time, for all the slots that have asked meanwhile, so that no two get the same session. */
  private async answer(): Promise<void> {
    const { taker } = this;
    this.answering = true;
    while (this.askers.length > 0) {
      const askers = this.askers.splice(0);
      const values = [taker.id, taker.pool, taker.starting(), [...this.passedOver.keys()], askers.length];
      // If this fails, the sweeper reports why and wakes the sessions again.
      const claimants = await this.database.query<Claimant>('all tenants', CLAIMANTS, values).catch(() => []);
      for (const resolve of askers) resolve(this.choose(claimants));
      // By then they are all among the starting.
      await nextTurn();
    }
    this.answering = false;
  }

  private choose(claimants: Claimant[]): Placed | undefined {
    const servedAt = ({ tenantId }: Claimant): number => this.servedAt.peek(tenantId) ?? 0;
    const [first] = claimants
      .filter(({ sessionIds, driven, cap }) => sessionIds.length > 0 && driven < (cap ?? Infinity))
      .filter(({ tenantId }) => this.shares.roomFor(tenantId) > 0)
      .toSorted((a, b) => a.driven - b.driven || servedAt(a) - servedAt(b));
    const sessionId = first?.sessionIds.shift();
    if (!first || !sessionId) return undefined;
    first.driven++;
    return this.place({ tenantId: first.tenantId, sessionId });
  }
}
