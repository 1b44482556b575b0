import { Inject, Injectable, type OnApplicationBootstrap, type OnModuleDestroy } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import pLimit, { type LimitFunction } from 'p-limit';
import { EMPTY_STATE, weightOf, type State } from '#agent';
import { Sandboxes } from '#sandbox';
import { LOGGER, SETTINGS, type Logger, type Settings } from '#settings';
import { isOutage, Store, type Consumer, type FairScheduler, type SessionRef } from '#store';
import { Desks } from './step-context.ts';
import { SessionRun, type Crew } from './run.ts';
import { Effects } from './effects.ts';
import { Leases } from './leases.ts';
import { JobHost } from '../jobs/host.ts';
import { metrics } from '../common/metrics.ts';

const KEPT_STATE_BYTES = 128 * 1024 * 1024;

/** Takes wake-ups from the queue and drives their sessions. */
@Injectable()
export class SessionConsumer implements OnApplicationBootstrap, OnModuleDestroy {
  private readonly drives = new Map<SessionRun, Promise<void>>();
  /** A log only grows, so a folded state stays valid wherever the session runs in the meantime. */
  private readonly states = new LRUCache<string, State>({ maxSize: KEPT_STATE_BYTES, sizeCalculation: weightOf });
  private readonly draining = new AbortController();
  private readonly crew: Crew;
  /** Shared by wake-ups from the queue and those for sessions whose jobs run here. */
  private readonly slots: LimitFunction;
  /** Sessions of the second kind that are waiting for a slot. */
  private readonly woken = new Set<string>();
  private readonly line: FairScheduler;
  private consumer: Consumer | undefined;
  lastJobAt = performance.now();

  constructor(
    store: Store,
    leases: Leases,
    desks: Desks,
    effects: Effects,
    jobs: JobHost,
    { enforcement }: Sandboxes,
    @Inject(SETTINGS) private readonly settings: Settings,
    @Inject(LOGGER) private readonly logger: Logger,
  ) {
    this.slots = pLimit(settings.PADDOCK_WORKER_CONCURRENCY);
    const sandbox = { enforcement: enforcement.level, missing: enforcement.missing };
    this.crew = {
      store,
      leases,
      desks,
      effects,
      jobs,
      sandbox,
      pool: settings.PADDOCK_WORKER_POOL,
      turnsOf: (tenantId) => this.line.shares.heldBy(tenantId),
      resultChars: settings.PADDOCK_MAX_RESULT_CHARS,
      draining: this.draining.signal,
    };
    this.line = store.backlog.schedulerFor({
      id: leases.workerId,
      pool: this.crew.pool,
      starting: () => [...this.drives.keys()].filter(({ epoch }) => epoch === 0).map(({ sessionId }) => sessionId),
      slots: settings.PADDOCK_WORKER_CONCURRENCY,
      open: () => this.open,
      drive: (session) => this.drive(session),
    });
    metrics.slots.set(settings.PADDOCK_WORKER_CONCURRENCY);
  }

  /** How many more of a tenant's turns this worker would take now. */
  readonly roomFor = (tenantId: string): number => this.line.shares.roomFor(tenantId);

  get open(): boolean {
    return !this.draining.signal.aborted && this.crew.leases.alive;
  }

  async onApplicationBootstrap(): Promise<void> {
    const { store, leases, pool } = this.crew;
    this.consumer = await store.queues.consume(
      'turns',
      pool,
      this.settings.PADDOCK_WORKER_CONCURRENCY,
      (session, queuedAt) => this.slots(() => this.serve(session, queuedAt)),
    );
    await store.bus.subscribe(
      'worker',
      leases.workerId,
      (message) => message?.type === 'wake' && this.wake(message),
      this.draining.signal,
    );
  }

  private wake({ tenantId, sessionId }: SessionRef): void {
    if (this.woken.has(sessionId)) return;
    this.woken.add(sessionId);
    const queuedAt = Date.now();
    this.slots(() => {
      this.woken.delete(sessionId);
      return this.serve({ tenantId, sessionId }, queuedAt);
    }).catch((err: unknown) => this.logger.warn({ err }, 'A wake-up was lost; the sweeper will repeat it'));
  }

  private serve(session: SessionRef, queuedAt: number): Promise<void> {
    this.lastJobAt = performance.now();
    return this.line.serve(session, queuedAt);
  }

  private async drive(session: SessionRef): Promise<boolean> {
    const { store, pool } = this.crew;
    // The sweeper queues the session again.
    if (!this.open) return false;
    const startedAt = (this.lastJobAt = performance.now());
    const key = `${session.tenantId} ${session.sessionId}`;
    const drive = new SessionRun(session, this.states.get(key) ?? EMPTY_STATE, this.crew);
    const running = drive.run().catch((err: unknown) => {
      metrics.dropped.inc();
      this.logger[isOutage(err) ? 'warn' : 'error'](
        { err, ...session },
        'A session was dropped; it goes on when its lease ends',
      );
    });
    metrics.busy.set(this.drives.set(drive, running).size);
    await running;
    this.drives.delete(drive);
    metrics.busy.set(this.drives.size);
    if (drive.epoch === 0) return false;
    this.states.set(key, drive.state);
    const ms = Math.round(performance.now() - startedAt);
    this.logger.info({ ...session, seq: drive.state.seq, ms }, 'Drove a session');
    // If this fails, the sweeper does the same within a second.
    if (drive.capped) await store.backlog.enqueue(pool, () => 1, session.tenantId).catch(() => undefined);
    return true;
  }

  /** Steps under way get time to finish. Each session is then released, due, for another worker to go on with. */
  async onModuleDestroy(): Promise<void> {
    this.draining.abort();
    const closing = this.consumer?.close();
    const impatience = setTimeout(
      () => this.drives.forEach((_running, drive) => drive.stop()),
      this.settings.PADDOCK_DRAIN_SECONDS * 1000,
    );
    await Promise.all(this.drives.values());
    clearTimeout(impatience);
    await closing;
  }
}
