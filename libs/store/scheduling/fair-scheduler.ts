import { setImmediate } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import { FairShare } from '#shares';
import type { SessionRef } from '../messaging/messages.ts';

/** A message that was queued for longer than this shows a backlog, and so the queue's order may not be fair. */
const NO_BACKLOG_MS = 250;

export interface TenantBacklog {
  tenantId: string;
  running: number;
  cap: number | null;
  /** The sessions that wait, oldest first. */
  sessionIds: string[];
}

export interface SchedulerWorker {
  id: string;
  pool: string;
  /** The sessions whose leases the worker is just taking. */
  starting(): string[];
  slots: number;
  accepting(): boolean;
  /** Runs the session, and resolves to whether the worker got its lease. It never rejects. */
  run(session: SessionRef): Promise<boolean>;
}

interface Slot {
  session: SessionRef;
  release(): void;
}

/**
 * Chooses the sessions that one worker runs, so that no tenant takes more than its share of the slots. The queue is first
 * come, first served, which is fair only while nothing waits. Under a backlog, the worker ignores the session named in
 * the message, and picks the tenant with the fewest running turns, or among equals the one that it served longest ago.
 */
export class FairScheduler {
  readonly shares: FairShare;
  private readonly servedAt = new LRUCache<string, number>({ max: 10_000 });
  /** Sessions whose lease the worker has just failed to get. They are skipped, so that it does not try them in a loop. */
  private readonly skipped = new LRUCache<string, true>({ max: 1000, ttl: 1000 });
  private readonly requests: ((slot: Slot | undefined) => void)[] = [];
  private assigning = false;
  private served = 0;

  constructor(
    private readonly worker: SchedulerWorker,
    private readonly readBacklogs: (skipped: string[], limit: number) => Promise<TenantBacklog[]>,
  ) {
    this.shares = new FairShare(worker.slots);
  }

  /** Handles a queue message, and goes on running sessions for as long as any waits. With no backlog it makes no query. */
  async serve(named: SessionRef, queuedAt: number): Promise<void> {
    const { worker, shares } = this;
    // The session stays due. This worker picks it when a slot comes free, or another worker's sweeper queues it again.
    if (shares.roomFor(named.tenantId) === 0) return;
    // While freed slots are being assigned, only a tenant that holds no slot may start without waiting for that query.
    const mustWait = this.assigning && shares.heldBy(named.tenantId) > 0;
    const direct = !mustWait && Date.now() - queuedAt < NO_BACKLOG_MS && this.takeSlot(named);
    if (direct) {
      const leased = await worker.run(named);
      const othersMayWait = this.assigning || shares.free <= shares.reserved;
      direct.release();
      if (leased && !othersMayWait) return;
    }
    while (worker.accepting()) {
      const slot = await this.next();
      if (!slot) return;
      if (!(await worker.run(slot.session))) this.skipped.set(slot.session.sessionId, true);
      slot.release();
    }
  }

  private takeSlot(session: SessionRef): Slot | undefined {
    const release = this.shares.take(session.tenantId);
    if (!release) return undefined;
    this.servedAt.set(session.tenantId, ++this.served);
    return { session, release };
  }

  private next(): Promise<Slot | undefined> {
    return new Promise((resolve) => {
      this.requests.push(resolve);
      if (!this.assigning) void this.assign();
    });
  }

  /** Makes one query at a time, for all the requests that have come meanwhile, so that no two get the same session. */
  private async assign(): Promise<void> {
    this.assigning = true;
    while (this.requests.length > 0) {
      const requests = this.requests.splice(0);
      // If this fails, the sweeper reports why and queues the sessions again.
      const backlogs = await this.readBacklogs([...this.skipped.keys()], requests.length).catch(() => []);
      for (const resolve of requests) resolve(this.choose(backlogs));
      // Yield, so that the chosen sessions are registered as starting before the next query.
      await setImmediate();
    }
    this.assigning = false;
  }

  private choose(backlogs: TenantBacklog[]): Slot | undefined {
    const servedAt = ({ tenantId }: TenantBacklog): number => this.servedAt.peek(tenantId) ?? 0;
    const [first] = backlogs
      .filter(({ sessionIds, running, cap }) => sessionIds.length > 0 && running < (cap ?? Infinity))
      .filter(({ tenantId }) => this.shares.roomFor(tenantId) > 0)
      .toSorted((a, b) => a.running - b.running || servedAt(a) - servedAt(b));
    const sessionId = first?.sessionIds.shift();
    if (!first || !sessionId) return undefined;
    first.running++;
    return this.takeSlot({ tenantId: first.tenantId, sessionId });
  }
}
