import { isDeepStrictEqual } from 'node:util';
import {
  advance,
  EMPTY_STATE,
  foldAll,
  inTurn,
  isForeignSnapshot,
  isReadOnly,
  type EffectResult,
  type NextAction,
  type State,
  WORKSPACE_LOST,
} from '#agent';
import { HandOver, type RemoteSandbox } from '#sandbox';
import { newRunnerFor } from '#sessions';
import { retryDuringOutage, type Placement, type SessionLog, type SessionRef, type Store, type TenantTx } from '#store';
import { metrics } from '../common/metrics.ts';
import { Deltas } from './deltas.ts';
import { LeaseLost, type EffectContext } from './effect-context.ts';
import type { Effects } from './effects.ts';
import type { Feature } from './feature.ts';
import type { Lease, Leases } from './leases.ts';
import type { SessionSandboxes } from './sandboxes.ts';
import type { StepContexts } from './step-context.ts';

export interface RunDependencies {
  store: Store;
  leases: Leases;
  stepContexts: StepContexts;
  effects: Effects;
  features: Feature[];
  pool: string;
  /** How many of a tenant's turns this worker is running. */
  turnsOf(tenantId: string): number;
  sandboxes: SessionSandboxes;
  /** Aborted when the worker should begin nothing new. */
  draining: AbortSignal;
}

/** An effect whose intent has committed. */
type PendingEffect = Extract<NextAction, { kind: 'perform' }> & {
  context: Omit<EffectContext, 'signal' | 'deltas' | 'recorded'>;
};

/** Runs one session on this worker, from taking its lease to releasing it. */
export class SessionRun implements Lease {
  readonly tenantId: string;
  readonly sessionId: string;
  /** 0 until the lease is taken. */
  epoch = 0;
  /** Whether the tenant has a cap on its turns, so that another of its sessions may be waiting for this one. */
  capped = false;
  private effect: AbortController | null = null;
  /** The sandbox of the last effect, which may have made the session's first files. */
  private sandbox: RemoteSandbox | undefined;
  private stopped = false;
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
      let pending = await this.commit(null);
      while (pending) {
        let onRecorded!: () => void;
        const recorded = new Promise<void>((resolve) => (onRecorded = resolve));
        // The result exists only in memory, so it is worth waiting for Postgres to come back.
        pending = await this.perform(pending, recorded)
          .then((result) => retryDuringOutage(() => this.commit(result)))
          .finally(onRecorded);
      }
    } finally {
      this.stopRenewing?.();
    }
  }

  /** One fenced transaction: catch up with the log, record the result, and commit the next intent or release the lease. */
  private async commit(result: EffectResult | null): Promise<PendingEffect | null> {
    const { store, leases, stepContexts, features, draining } = this.dependencies;
    const { tenantId, sessionId, fenced } = this;
    const begunAt = performance.now();
    const committed = await store.tenantWithReceipt(tenantId, async (tx) => {
      const [log, entries, providers, networking, stored] = await Promise.all([
        tx.sessions.lock(sessionId),
        tx.events.replay(sessionId, this.state.seq),
        tx.providers.usable(),
        tx.environments.networkingOf(sessionId),
        tx.placements.of(sessionId),
      ]);
      if (!log || !networking || !stored || !(this.epoch === 0 ? await this.takeLease(tx, log) : this.holds(log)))
        return null;
      const { leaseEpoch: epoch, lastSeq } = log.session;
      const { quotas, suspended } = log.tenant;
      const mayPerform = leases.alive && !this.stopped && !draining.aborted && !suspended;
      const placement = this.place(tx, log, stored);
      const { context, forEffect } = await stepContexts.open(tx, log, { providers, networking, placement }, mayPerform);

      // The database is behind the cached state only if it was restored from a backup.
      const current =
        this.state.seq > lastSeq || isForeignSnapshot(entries[0])
          ? foldAll(EMPTY_STATE, await tx.events.replay(sessionId, 0, { useSnapshot: false }), context.features)
          : foldAll(this.state, entries, context.features);
      const { state, next } = await advance(current, result, context, (draft) => log.append(draft));
      for (const feature of features) await feature.beforeCommit?.(tx, log, state);

      let pending: PendingEffect | null = null;
      if (next.kind === 'pause') {
        log.releaseLease(next.until === null ? null : new Date(next.until));
      } else {
        if (!inTurn(state)) throw new Error('A feature asked for an effect outside a turn');
        const readOnly = isReadOnly(state, context);
        const sandbox = this.sandboxOf(log, placement, readOnly);
        pending = {
          ...next,
          context: { tenantId, sessionId, ...forEffect, session: log.session, state, readOnly, sandbox, fenced },
        };
      }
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
  private place(tx: TenantTx, log: SessionLog, stored: Placement): Placement {
    const { turnId, lineage, sandbox: shown } = log.session;
    const hasFiles = stored.hasFiles || this.sandbox?.hasMadeFiles === true;
    if (hasFiles !== stored.hasFiles) tx.placements.setHasFiles(log, true);
    const chosen = newRunnerFor({ ...stored, hasFiles }, turnId !== null || lineage !== null);
    if (chosen) tx.placements.assign(log, chosen.id);
    const runner = chosen ?? stored.runner;
    const report = runner && { enforcement: runner.machine.enforcement, missing: runner.machine.missing };
    if (report && !isDeepStrictEqual(report, shown)) log.setSandbox(report);
    return { ...stored, hasFiles, runner };
  }

  private sandboxOf({ session, tenant }: SessionLog, placement: Placement, readOnly: boolean): RemoteSandbox {
    const { tenantId, sessionId } = this;
    const { leases, sandboxes } = this.dependencies;
    const quota = tenant.quotas.sandbox ?? {};
    const owner = { tenantId, sessionId, tenantNumber: tenant.number, workspaceOf: session.lineage?.rootId, quota };
    const lease = { workerId: leases.workerId, epoch: session.leaseEpoch, seq: session.lastSeq, readOnly };
    const onMissing = () =>
      this.fenced(async (tx, log) => {
        if ((await tx.placements.of(sessionId))?.hasFiles) log.append(WORKSPACE_LOST);
        tx.placements.setHasFiles(log, false);
      });
    return sandboxes.at(placement, { owner, lease, onMissing }, () => readOnly);
  }

  private holds({ session }: SessionLog): boolean {
    return session.leaseEpoch === this.epoch && session.leaseOwner === this.dependencies.leases.workerId;
  }

  private readonly fenced: EffectContext['fenced'] = (work) =>
    this.dependencies.store.tenantWithRetry(this.tenantId, async (tx) => {
      const log = await tx.sessions.lock(this.sessionId);
      if (!log || !this.holds(log)) throw new LeaseLost();
      return work(tx, log);
    });

  private async perform({ effect, withinMs, context }: PendingEffect, recorded: Promise<void>): Promise<EffectResult> {
    const { store, leases, effects } = this.dependencies;
    await leases.confirm(this);
    const controller = new AbortController();
    const timer =
      withinMs === null ? undefined : setTimeout(() => controller.abort(), Math.min(withinMs + 5, 2 ** 31 - 1));
    this.effect = controller;
    if (this.stopped) controller.abort(new HandOver());
    if (this.notified) this.onNewEvents();
    const timed = metrics.steps.startTimer({ kind: effect.kind === 'task' ? effect.name : effect.kind });
    const deltas = new Deltas(context.state.seq, (delta) => store.bus.publish('deltas', this.sessionId, delta));
    try {
      const { signal } = controller;
      const sandbox = (this.sandbox = context.sandbox.with({ signal }));
      return await effects.perform(effect, { ...context, sandbox, signal, deltas, recorded });
    } finally {
      deltas.end();
      timed();
      clearTimeout(timer);
      this.effect = null;
    }
  }

  /** Aborts the effect that is under way, and begins no other. Its result is recorded if the lease still holds, and a command goes on. */
  stop(): void {
    this.stopped = true;
    this.effect?.abort(new HandOver());
  }

  /** Aborts the effect if one of the new events, such as an interrupt, calls for that. */
  onNewEvents(lastSeq = Infinity): void {
    const { effect, state, tenantId, sessionId } = this;
    if (lastSeq <= state.seq) return;
    // A commit that is under way may not see the new events, so the check is repeated when the next effect begins.
    this.notified = !effect;
    if (!effect) return;
    this.dependencies.store
      .tenant(tenantId, (tx) => tx.events.interruptedOrDeleted(sessionId, state.seq))
      .then((ends) => ends && effect.abort())
      // The next renewal of the lease checks again.
      .catch(() => undefined);
  }
}
