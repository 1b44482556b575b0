import { isDeepStrictEqual } from 'node:util';
import {
  advance,
  EMPTY_STATE,
  inTurn,
  isReadOnly,
  replay,
  type EffectResult,
  type StartedEffect,
  type State,
} from '#agent';
import { HandOver, type RemoteSandbox } from '#sandbox';
import { place } from '#sessions';
import {
  retryDuringOutage,
  withOwnLock,
  type FamilyLock,
  type Placement,
  type SessionLog,
  type SessionRef,
  type Store,
  type TenantTx,
} from '#store';
import { metrics } from '../common/metrics.ts';
import { LeaseLost, type EffectContext } from './effect-context.ts';
import type { Effects } from './effects.ts';
import type { Feature } from './feature.ts';
import type { Lease, Leases } from './leases.ts';
import type { LiveText } from './live-text.ts';
import type { SessionSandboxes } from './sandboxes.ts';
import type { StepContexts } from './step-context.ts';

export interface RunDependencies {
  store: Store;
  leases: Leases;
  stepContexts: StepContexts;
  effects: Effects;
  liveText: LiveText;
  features: Feature[];
  pool: string;
  /** How many of a tenant's turns this worker is running. */
  turnsOf(tenantId: string): number;
  sandboxes: SessionSandboxes;
  /** Aborted when the worker should begin nothing new. */
  draining: AbortSignal;
}

/** An effect whose intent has committed. */
type PendingEffect = StartedEffect & {
  context: Omit<EffectContext, 'signal' | 'deltas' | 'recorded'>;
};

/** An effect that has begun, and whose result has not been recorded. */
interface RunningEffect extends PendingEffect {
  controller: AbortController;
  result: Promise<EffectResult>;
  onRecorded(): void;
}

/** Runs one session on this worker, from taking its lease to releasing it. */
export class SessionRun implements Lease {
  readonly tenantId: string;
  readonly sessionId: string;
  /** 0 until the lease is taken. */
  epoch = 0;
  /** Whether the tenant has a cap on its turns, so that another of its sessions may be waiting for this one. */
  capped = false;
  private readonly running = new Set<RunningEffect>();
  /** The sandbox of the last effect that ended, which may have made the session's first files. */
  private sandbox: RemoteSandbox | undefined;
  private stopped = false;
  private committing = true;
  private notified = false;
  private stopRenewing: (() => void) | undefined;

  constructor(
    session: SessionRef,
    /** This holds only what has committed, so it can be cached for the session's next run. */
    public state: State,
    private readonly dependencies: RunDependencies,
  ) {
    this.tenantId = session.tenantId;
    this.sessionId = session.sessionId;
  }

  async run(): Promise<void> {
    try {
      let pending = await withOwnLock((family) => this.commit(null, family));
      while (pending) {
        this.begin(pending);
        if (this.running.size === 0) break;
        const ended = await Promise.race([...this.running].map((each) => each.result.then(() => each)));
        const result = await ended.result;
        this.running.delete(ended);
        this.sandbox = ended.context.sandbox;
        this.committing = true;
        // The result exists only in memory, so it is worth waiting for Postgres to come back.
        pending = await retryDuringOutage(() => withOwnLock((family) => this.commit(result, family))).finally(() =>
          ended.onRecorded(),
        );
      }
    } finally {
      // Effects are left only if the lease is lost or a commit has failed. The next run finds their calls in the log.
      this.stop();
      await Promise.allSettled([...this.running].map((each) => each.result.finally(() => each.onRecorded())));
      this.stopRenewing?.();
    }
  }

  private begin(pending: PendingEffect[]): void {
    // The commit may have read an interrupt before its notification came, and then `onNewEvents` would not see it.
    if (this.state.turn?.interrupted) for (const { controller } of this.running) controller.abort();
    for (const each of pending) {
      const controller = new AbortController();
      if (this.stopped) controller.abort(new HandOver());
      let onRecorded!: () => void;
      const recorded = new Promise<void>((resolve) => (onRecorded = resolve));
      this.running.add({ ...each, controller, onRecorded, result: this.perform(each, controller, recorded) });
    }
    this.committing = false;
    if (this.notified) this.onNewEvents();
  }

  /**
   * One fenced transaction: catch up with the log, record the result, and commit the next intents. It releases the lease
   * if no effect is left, and resolves to null if it does not have the lease.
   */
  private async commit(result: EffectResult | null, family: FamilyLock): Promise<PendingEffect[] | null> {
    const { store, leases, stepContexts, features, draining } = this.dependencies;
    const { tenantId, sessionId, fenced } = this;
    const calls = [...this.running].flatMap(({ effect }) => (effect.kind === 'call' ? effect : []));
    const begunAt = performance.now();
    const committed = await store.tenantWithReceipt(tenantId, async (tx) => {
      const [log, entries, providers, environment, stored] = await Promise.all([
        tx.sessions.lock(sessionId, family),
        tx.events.replay(sessionId, this.state.seq),
        tx.providers.usable(),
        tx.environments.ofSession(sessionId),
        tx.placements.of(sessionId),
      ]);
      if (!log || !environment || !stored || !(this.epoch === 0 ? await this.takeLease(tx, log) : this.holds(log)))
        return null;
      const { leaseEpoch: epoch, lastSeq } = log.session;
      const { quotas, suspended } = log.tenant;
      const mayPerform = leases.alive && !this.stopped && !draining.aborted && !suspended;
      const placement = this.place(
        tx,
        log,
        stored,
        calls.some(({ tool }) => tool.sandbox),
      );
      const { context, forEffect } = await stepContexts.open(
        tx,
        log,
        { providers, ...environment, placement },
        mayPerform,
      );

      const readCovering = (seq: number) => tx.events.replayCovering(sessionId, seq);
      // The database is behind the cached state only if it was restored from a backup.
      const current = await (this.state.seq > lastSeq
        ? replay(EMPTY_STATE, await readCovering(lastSeq), context.features, readCovering)
        : replay(this.state, entries, context.features, readCovering));
      const others = calls.map(({ call }) => call.id);
      const { state, started, until } = await advance(current, result, others, context, (draft) => log.append(draft));
      for (const feature of features) await feature.beforeCommit?.(tx, log, state);

      if (started.length + this.running.size === 0)
        log.releaseLease(until === null ? null : new Date(until), mayPerform ? leases.workerId : null);
      const pending = started.map((next): PendingEffect => {
        if (!inTurn(state)) throw new Error('A feature asked for an effect outside a turn');
        const readOnly = isReadOnly(state, context);
        const sandbox = this.sandboxOf(log, placement, readOnly);
        return {
          ...next,
          context: { tenantId, sessionId, ...forEffect, session: log.session, state, readOnly, sandbox, fenced },
        };
      });
      return { state, pending, epoch, capped: quotas.max_concurrent_turns !== undefined };
    });
    if (!committed) return null;
    this.state = committed.state;
    this.epoch = committed.epoch;
    this.capped = committed.capped;
    this.stopRenewing ??= leases.hold(this, begunAt);
    return committed.pending;
  }

  private async takeLease(tx: TenantTx, log: SessionLog): Promise<boolean> {
    const { leases, pool } = this.dependencies;
    const worker = { id: leases.workerId, pool, turns: this.dependencies.turnsOf(this.tenantId) };
    const admitted = await tx.sessions.admits(log, worker);
    if (admitted) log.takeLease(worker.id, leases.leaseMs);
    return admitted;
  }

  /** Brings the session's placement up to date: records that it has files, or chooses its runner. */
  private place(tx: TenantTx, log: SessionLog, stored: Placement, isInUse: boolean): Placement {
    const { turnId, lineage, sandbox: shown } = log.session;
    const hasFiles = stored.hasFiles || this.sandbox?.hasMadeFiles === true;
    if (hasFiles !== stored.hasFiles) tx.placements.setHasFiles(log);
    // A call that is still running may have made files that nobody knows of yet.
    const placement = isInUse
      ? { ...stored, hasFiles }
      : place(tx, log, { ...stored, hasFiles }, turnId !== null || lineage !== null);
    const { runner } = placement;
    const report = runner && {
      runtime: runner.machine.runtime,
      enforcement: runner.machine.enforcement,
      missing: runner.machine.missing,
    };
    if (report && !isDeepStrictEqual(report, shown)) log.setSandbox(report);
    return placement;
  }

  private sandboxOf({ session, tenant }: SessionLog, placement: Placement, readOnly: boolean): RemoteSandbox {
    const { tenantId, sessionId } = this;
    const { leases, sandboxes } = this.dependencies;
    const quota = tenant.quotas.sandbox ?? {};
    const owner = {
      tenantId,
      sessionId,
      tenantNumber: tenant.number,
      workspaceOf: session.lineage?.rootId,
      quota,
      image: placement.image,
    };
    const lease = { workerId: leases.workerId, epoch: session.leaseEpoch, seq: session.lastSeq, readOnly };
    return sandboxes.at(placement, { owner, lease }, () => readOnly);
  }

  private holds({ session }: SessionLog): boolean {
    return session.leaseEpoch === this.epoch && session.leaseOwner === this.dependencies.leases.workerId;
  }

  private readonly fenced: EffectContext['fenced'] = (work) =>
    withOwnLock((family) =>
      this.dependencies.store.tenantWithRetry(this.tenantId, async (tx) => {
        const log = await tx.sessions.lock(this.sessionId, family);
        if (!log || !this.holds(log)) throw new LeaseLost();
        return work(tx, log);
      }),
    );

  private async perform(
    { effect, withinMs, context }: PendingEffect,
    controller: AbortController,
    recorded: Promise<void>,
  ): Promise<EffectResult> {
    const { leases, effects, liveText } = this.dependencies;
    await leases.confirm(this);
    const timer =
      withinMs === null ? undefined : setTimeout(() => controller.abort(), Math.min(withinMs + 5, 2 ** 31 - 1));
    const timed = metrics.steps.startTimer({ kind: effect.kind === 'task' ? effect.name : effect.kind });
    const deltas = liveText.open(context);
    try {
      const { signal } = controller;
      const sandbox = context.sandbox.with({ signal });
      return await effects.perform(effect, { ...context, sandbox, signal, deltas, recorded });
    } finally {
      deltas.end();
      timed();
      clearTimeout(timer);
    }
  }

  /** Aborts the effects that are under way, and begins no other. Their results are recorded if the lease still holds, and a command goes on. */
  stop(): void {
    this.stopped = true;
    for (const { controller } of this.running) controller.abort(new HandOver());
  }

  /** Aborts the effects if one of the new events, such as an interrupt, calls for that. */
  onNewEvents(lastSeq = Infinity): void {
    const { state, tenantId, sessionId } = this;
    if (lastSeq <= state.seq) return;
    // A commit that is under way may not see the new events, so the check is repeated when its effects begin.
    this.notified = this.committing;
    const running = [...this.running];
    if (running.length === 0) return;
    this.dependencies.store
      .tenant(tenantId, (tx) => tx.events.interruptedOrDeleted(sessionId, state.seq))
      .then((ends) => ends && running.forEach(({ controller }) => controller.abort()))
      // The next renewal of the lease checks again.
      .catch(() => undefined);
  }
}
