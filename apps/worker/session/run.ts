import { advance, EMPTY_STATE, fold, isForeignSnapshot, type Move, type Outcome, type State } from '#agent';
import { resolveModel } from '#models';
import { SYSTEM, type SandboxReport } from '#protocol';
import { monotonicNow } from '#sandbox';
import { throughOutage, type SessionLog, type SessionRef, type Store } from '#store';
import { followInFamily } from '../children/follow.ts';
import type { Desks } from './step-context.ts';
import type { Effects } from './effects.ts';
import type { Lease, Leases } from './leases.ts';
import { type JobHost } from '../jobs/host.ts';
import { metrics } from '../common/metrics.ts';
import { LeaseLost, type EffectContext } from './effect-context.ts';

export interface Crew {
  store: Store;
  leases: Leases;
  desks: Desks;
  effects: Effects;
  jobs: JobHost;
  pool: string;
  /** How many of a tenant's turns this worker has. */
  turnsOf(tenantId: string): number;
  resultChars: number;
  sandbox: SandboxReport;
  /** Aborted when the worker should begin nothing new. */
  draining: AbortSignal;
}

/** One session, from taking its lease to letting go of it. */
export class SessionRun implements Lease {
  readonly tenantId: string;
  readonly sessionId: string;
  /** 0 until the lease is taken. */
  epoch = 0;
  /** Whether the tenant has a cap, so that another of its sessions may be waiting for this one. */
  capped = false;
  private effect: AbortController | null = null;
  private stopped = false;
  private nudged = false;
  private letGo: (() => void) | undefined;

  constructor(
    session: SessionRef,
    /** Only ever what has committed, so it can be kept for the session's next drive. */
    public state: State,
    private readonly crew: Crew,
  ) {
    this.tenantId = session.tenantId;
    this.sessionId = session.sessionId;
  }

  async run(): Promise<void> {
    try {
      let next = await this.commit(null);
      while (next?.move.kind === 'perform') {
        const outcome = await this.perform(next.move, next.setting);
        const started = outcome.kind === 'call' ? outcome.result.job : undefined;
        // A result that exists only in memory is worth waiting for Postgres to come back.
        const committing = throughOutage(() => this.commit(outcome));
        // Whether or not its start was logged, the job finds out with its first report.
        next = await committing.finally(() => started && this.crew.jobs.release(started.job_id));
      }
    } finally {
      this.letGo?.();
    }
  }

  /** One fenced transaction: catch up with the log, record the outcome, and commit the next intent or release the lease. */
  private async commit(outcome: Outcome | null): Promise<{ move: Move; setting: EffectContext } | null> {
    const { store, leases, desks, pool, sandbox, draining } = this.crew;
    const { tenantId, sessionId } = this;
    const begunAt = monotonicNow();
    const committed = await store.surely(tenantId, async (tx) => {
      const [log, entries, providers, networking] = await Promise.all([
        tx.sessions.lock(sessionId),
        tx.events.replay(sessionId, this.state.seq),
        tx.providers.usable(),
        tx.environments.networkingOf(sessionId),
      ]);
      if (!log || !networking) return null;
      if (this.epoch === 0) {
        if (!(await tx.sessions.admits(log, { id: leases.workerId, pool, turns: this.crew.turnsOf(tenantId) })))
          return null;
        log.takeLease({ id: leases.workerId, sandbox }, leases.leaseMs);
      } else if (!this.holds(log)) {
        return null;
      }
      const { leaseEpoch: epoch, agent, lastSeq } = log.session;
      const { quotas, demo, suspended, number: tenantNumber } = log.tenant;
      // Only a database that was restored from a backup can be behind what we have read.
      const restored = this.state.seq > lastSeq;
      const known =
        restored || isForeignSnapshot(entries[0])
          ? (await tx.events.replay(sessionId, 0, { useSnapshot: false })).reduce(fold, EMPTY_STATE)
          : entries.reduce(fold, this.state);
      const model = resolveModel(agent.model.id, providers, { demo });
      const fallbacks = (agent.paddock.fallback_models ?? [])
        .map((ref) => resolveModel(ref, providers, { demo }))
        .filter((resolution) => resolution.ok);
      const desk = await desks.open(
        tx,
        log,
        { model, fallbacks, networking },
        leases.alive && !this.stopped && !draining.aborted && !suspended,
      );
      const { state, move } = await advance(known, outcome, desk);
      await followInFamily(tx, log, this.crew.resultChars);
      // Nobody will hear from these any more, as when their run is over.
      for (const { id, muted } of state.jobs.live) if (muted) tx.jobs.requestStop(log, SYSTEM, id);
      if (move.kind === 'pause') log.releaseLease(move.until === null ? null : new Date(move.until));
      const setting: EffectContext = {
        tenantId,
        sessionId,
        tenantNumber,
        workspaceOf: log.session.lineage?.rootId,
        session: log.session,
        model,
        fallbacks,
        providers,
        networking,
        policies: desk.world().policies,
        privateHosts: quotas.private_hosts ?? [],
        quota: quotas.sandbox ?? {},
        tools: desk.tools,
        mcpTools: state.provisions.mcpTools,
        provisions: state.provisions,
        seq: state.seq,
        fenced: this.fenced,
      };
      return { state, move, setting, epoch, capped: quotas.max_concurrent_turns !== undefined };
    });
    if (!committed) return null;
    this.state = committed.state;
    this.epoch = committed.epoch;
    this.capped = committed.capped;
    this.letGo ??= leases.hold(this, begunAt);
    return committed;
  }

  private holds({ session }: SessionLog): boolean {
    return session.leaseEpoch === this.epoch && session.leaseOwner === this.crew.leases.workerId;
  }

  private readonly fenced: EffectContext['fenced'] = (work) =>
    this.crew.store.patiently(this.tenantId, async (tx) => {
      const log = await tx.sessions.lock(this.sessionId);
      if (!log || !this.holds(log)) throw new LeaseLost();
      return work(tx, log);
    });

  private async perform(
    { effect, withinMs }: Extract<Move, { kind: 'perform' }>,
    setting: EffectContext,
  ): Promise<Outcome> {
    await this.crew.leases.confirm(this);
    const controller = new AbortController();
    const timer =
      withinMs === null ? undefined : setTimeout(() => controller.abort(), Math.min(withinMs + 5, 2 ** 31 - 1));
    this.effect = controller;
    if (this.stopped) controller.abort();
    if (this.nudged) this.onNews();
    const timed = metrics.steps.startTimer({ kind: effect.kind });
    try {
      return await this.crew.effects.perform(effect, setting, controller.signal);
    } finally {
      timed();
      clearTimeout(timer);
      this.effect = null;
    }
  }

  /** Ends the request or call that is under way, and begins no other. Its outcome is recorded if the lease still holds. */
  stop(): void {
    this.stopped = true;
    this.effect?.abort();
  }

  onNews(lastSeq = Infinity): void {
    const { effect, state, tenantId, sessionId } = this;
    // A nudge that comes during a commit may be about an event which that commit did not see.
    if (lastSeq <= state.seq) return;
    this.nudged = !effect;
    if (!effect) return;
    this.crew.store
      .tenant(tenantId, (tx) => tx.events.endsStep(sessionId, state.seq))
      .then((ends) => ends && effect.abort())
      // The next renewal of the lease asks again.
      .catch(() => undefined);
  }
}
