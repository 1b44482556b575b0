import { Inject, Injectable, type OnApplicationBootstrap, type OnModuleDestroy } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import pLimit, { type LimitFunction } from 'p-limit';
import { EMPTY_STATE, weightOf, type State } from '#agent';
import { LOGGER, SETTINGS, type Logger, type Settings } from '#settings';
import { isOutage, Store, type Consumer, type FairScheduler, type SessionOffer, type SessionRef } from '#store';
import { metrics } from '../common/metrics.ts';
import { Effects } from './effects.ts';
import { FEATURES, type Feature } from './feature.ts';
import { Leases } from './leases.ts';
import { LiveText } from './live-text.ts';
import { SessionRun, type RunDependencies } from './run.ts';
import { SessionSandboxes } from './sandboxes.ts';
import { StepContexts } from './step-context.ts';

const CACHED_STATE_BYTES = 128 * 1024 * 1024;

/** Takes messages from the queue, and runs the sessions that they name. */
@Injectable()
export class SessionConsumer implements OnApplicationBootstrap, OnModuleDestroy {
  private readonly runs = new Map<SessionRun, Promise<void>>();
  /** A log only grows, so a folded state stays valid wherever the session runs in the meantime. */
  private readonly states = new LRUCache<string, State>({ maxSize: CACHED_STATE_BYTES, sizeCalculation: weightOf });
  private readonly draining = new AbortController();
  private readonly dependencies: RunDependencies;
  /** Sessions arrive by the queue, or by the bus if this worker ran them last or they are tied to it. Both kinds share these slots. */
  private readonly slots: LimitFunction;
  /** Sessions that arrived by the bus, and are waiting for a slot. */
  private readonly woken = new Set<string>();
  private readonly scheduler: FairScheduler;
  private consumer: Consumer | undefined;
  lastMessageAt = performance.now();

  constructor(
    store: Store,
    leases: Leases,
    stepContexts: StepContexts,
    effects: Effects,
    liveText: LiveText,
    @Inject(FEATURES) features: Feature[],
    sandboxes: SessionSandboxes,
    @Inject(SETTINGS) private readonly settings: Settings,
    @Inject(LOGGER) private readonly logger: Logger,
  ) {
    this.slots = pLimit(settings.PADDOCK_WORKER_CONCURRENCY);
    this.dependencies = {
      store,
      leases,
      stepContexts,
      effects,
      liveText,
      features,
      sandboxes,
      pool: settings.PADDOCK_WORKER_POOL,
      turnsOf: (tenantId) => this.scheduler.shares.heldBy(tenantId),
      draining: this.draining.signal,
    };
    this.scheduler = store.backlog.schedulerFor({
      id: leases.workerId,
      pool: this.dependencies.pool,
      starting: () => [...this.runs.keys()].filter(({ epoch }) => epoch === 0).map(({ sessionId }) => sessionId),
      slots: settings.PADDOCK_WORKER_CONCURRENCY,
      accepting: () => this.open,
      run: (session) => this.run(session),
    });
    metrics.slots.set(settings.PADDOCK_WORKER_CONCURRENCY);
  }

  /** How many more of a tenant's turns this worker would take now. */
  readonly roomFor = (tenantId: string): number => this.scheduler.shares.roomFor(tenantId);

  get open(): boolean {
    return !this.draining.signal.aborted && this.dependencies.leases.alive;
  }

  async onApplicationBootstrap(): Promise<void> {
    const { store, leases, pool } = this.dependencies;
    this.consumer = await store.queues.consume(
      'turns',
      pool,
      this.settings.PADDOCK_WORKER_CONCURRENCY,
      (session, queuedAt) => this.slots(() => this.serve(session, queuedAt)),
    );
    // It listens while it drains too, to pass offers on.
    await store.bus.subscribe(
      'worker',
      leases.workerId,
      (message) => (message?.type === 'offer' ? this.onOffer(message) : message?.type === 'wake' && this.wake(message)),
      new AbortController().signal,
    );
  }

  /** A worker that is half full passes the session on, so that load still spreads to the others. */
  private onOffer(offer: SessionOffer): void {
    const taken = this.slots.activeCount + this.slots.pendingCount;
    if (this.open && taken < this.slots.concurrency / 2) this.wake(offer);
    else this.dependencies.store.backlog.decline(offer).catch(this.warnLost);
  }

  private readonly warnLost = (err: unknown): void =>
    this.logger.warn({ err }, 'A wake-up was lost; the sweeper will repeat it');

  private wake({ tenantId, sessionId }: SessionRef): void {
    if (this.woken.has(sessionId) || this.draining.signal.aborted) return;
    this.woken.add(sessionId);
    const queuedAt = Date.now();
    this.slots(() => {
      this.woken.delete(sessionId);
      return this.serve({ tenantId, sessionId }, queuedAt);
    }).catch(this.warnLost);
  }

  private serve(session: SessionRef, queuedAt: number): Promise<void> {
    this.lastMessageAt = performance.now();
    return this.scheduler.serve(session, queuedAt);
  }

  private async run(session: SessionRef): Promise<boolean> {
    const { store, pool } = this.dependencies;
    // The sweeper queues the session again.
    if (!this.open) return false;
    const startedAt = (this.lastMessageAt = performance.now());
    const key = `${session.tenantId} ${session.sessionId}`;
    const run = new SessionRun(session, this.states.get(key) ?? EMPTY_STATE, this.dependencies);
    const running = run.run().catch((err: unknown) => {
      metrics.dropped.inc();
      this.logger[isOutage(err) ? 'warn' : 'error'](
        { err, ...session },
        'A session was dropped; it goes on when its lease ends',
      );
    });
    metrics.busy.set(this.runs.set(run, running).size);
    await running;
    this.runs.delete(run);
    metrics.busy.set(this.runs.size);
    if (run.epoch === 0) return false;
    this.states.set(key, run.state);
    const ms = Math.round(performance.now() - startedAt);
    this.logger.info({ ...session, seq: run.state.seq, ms }, 'Drove a session');
    // If this fails, the sweeper does the same within a second.
    if (run.capped) await store.backlog.enqueue(pool, () => 1, session.tenantId).catch(() => undefined);
    return true;
  }

  /** Steps under way get time to finish. Each session is then released as due, so that another worker continues it. */
  async onModuleDestroy(): Promise<void> {
    this.draining.abort();
    const closing = this.consumer?.close();
    const deadline = setTimeout(
      () => this.runs.forEach((_running, run) => run.stop()),
      this.settings.PADDOCK_DRAIN_SECONDS * 1000,
    );
    await Promise.all(this.runs.values());
    clearTimeout(deadline);
    await closing;
  }
}
