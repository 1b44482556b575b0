// A quick command ends within its effect. One that takes longer becomes a waiting call: the session's lease and the
// worker's slot are given back, while the same run of the tool goes on in the background, and appends the answer. If the
// worker is lost, another one runs the tool again, which attaches to the process and reads its output from the start.
import { Inject, Injectable, type BeforeApplicationShutdown } from '@nestjs/common';
import { answered, type CallEffect, type JobRequirements, type ToolResult } from '#agent';
import { HandOver } from '#sandbox';
import { LOGGER, type Logger } from '#settings';
import { Store, type SessionLog, type TenantTx } from '#store';
import { LeaseLost, type EffectContext } from '../session/effect-context.ts';
import { failedCall } from '../session/effects.ts';
import type { NextCall } from '../session/feature.ts';
import { Leases } from '../session/leases.ts';
import { LiveText } from '../session/live-text.ts';

const QUICK_MS = 1500;
const PENDING: ToolResult = { parts: [], isError: false, pending: true };

interface Follower {
  stop: AbortController;
  /** Whether the call is waiting, with this worker named in its row. */
  isWaiting: boolean;
}

@Injectable()
export class WaitingCommands implements BeforeApplicationShutdown {
  /** By the id of their call. */
  private readonly followers = new Map<string, Follower>();

  constructor(
    private readonly store: Store,
    private readonly leases: Leases,
    private readonly liveText: LiveText,
    @Inject(LOGGER) private readonly logger: Logger,
  ) {}

  list(): { id: string; logged: boolean }[] {
    return [...this.followers].map(([id, { isWaiting }]) => ({ id, logged: isWaiting }));
  }

  /** Stops following a command, and leaves it running. */
  handOver(callId: string): void {
    this.followers.get(callId)?.stop.abort(new HandOver());
  }

  beforeApplicationShutdown(): void {
    for (const callId of this.followers.keys()) this.handOver(callId);
  }

  async run(effect: CallEffect, context: EffectContext, next: NextCall): Promise<ToolResult> {
    const { call, resume } = effect;
    const { signal } = context;
    const follower: Follower = { stop: new AbortController(), isWaiting: false };
    this.handOver(call.id);
    this.followers.set(call.id, follower);
    const abort = (): void => follower.stop.abort(signal.reason);
    if (signal.aborted || resume === 'stop') abort();
    signal.addEventListener('abort', abort);
    let answering: Promise<void> | undefined;
    try {
      if (call.wait && !(await this.wait(effect, context, follower))) return PENDING;
      const { result, isLong } = this.follow(effect, context, next, follower);
      if (!call.wait) {
        const quick = await Promise.race([result, isLong]);
        if (quick) return quick;
        if (!(await this.wait(effect, context, follower))) return PENDING;
      }
      answering = result.then((ended) => this.answer(call.id, ended, context, follower));
      // A turn that is being cut short ends only when its command has.
      if (resume === 'stop') await answering;
      return PENDING;
    } finally {
      signal.removeEventListener('abort', abort);
      void Promise.resolve(answering).finally(
        () => this.followers.get(call.id) === follower && this.followers.delete(call.id),
      );
    }
  }

  /** Runs the tool. `result` never rejects, and `isLong` resolves when the command has outlasted a quick one. */
  private follow(
    { call, requirements, resume, meantFor }: CallEffect,
    context: EffectContext,
    next: NextCall,
    follower: Follower,
  ) {
    const { tenantId, sessionId } = context;
    const { signal } = follower.stop;
    // A job's call ends as soon as its process has started.
    const { jobSlot }: JobRequirements = requirements;
    let timer: NodeJS.Timeout | undefined;
    let onLong!: () => void;
    const isLong = new Promise<void>((resolve) => (onLong = resolve));
    const onStarted = (): void => {
      if (!jobSlot) timer ??= setTimeout(() => signal.aborted || onLong(), QUICK_MS);
    };
    let mayHaveRun = resume !== undefined;
    const onNotStarted = (): void => void (mayHaveRun = false);
    const sandbox = context.sandbox.with({ attachOnly: mayHaveRun, meantFor, onStarted, onNotStarted });
    const deltas = this.liveText.open(context);
    const onOutput = (text: string): void => deltas.add('tool.output', call.id, text);
    const fenced: EffectContext['fenced'] = (work) => this.fenced(call.id, context, work);
    const result = next({ sandbox, signal, onOutput }, { ...context, sandbox, signal, fenced })
      // Only the runner can say what became of a call that another worker has started.
      .then((ended) => (mayHaveRun && ended.retryable ? PENDING : ended))
      .catch((err: unknown) =>
        err instanceof HandOver ? PENDING : failedCall(err, { tenantId, sessionId, callId: call.id }, this.logger),
      )
      .finally(() => {
        clearTimeout(timer);
        deltas.end();
      });
    return { result, isLong };
  }

  /** Commits that the call waits, and that this worker follows it. If that fails, the call is resumed from the log. */
  private async wait({ call }: CallEffect, context: EffectContext, follower: Follower): Promise<boolean> {
    const { workerId } = this.leases;
    follower.isWaiting = await context
      .fenced((tx, log) => {
        if (call.wait) return tx.commands.takeOver(log, call.id, workerId);
        tx.commands.begin(log, call.id, workerId);
        return true;
      })
      .catch((err: unknown) => this.warn(err, context));
    if (!follower.isWaiting) follower.stop.abort(new HandOver());
    return follower.isWaiting;
  }

  private async answer(callId: string, result: ToolResult, context: EffectContext, follower: Follower): Promise<void> {
    if (result.pending || this.followers.get(callId) !== follower) return;
    const { parts, isError, shell, events, unfinished: outcome = 'ran' } = result;
    const answer = answered(callId, { outcome, parts, isError, shell, events, private: result.private });
    const { workerId } = this.leases;
    await this.store
      .tenantWithRetry(context.tenantId, async (tx) => {
        const log = await tx.sessions.lock(context.sessionId);
        if (log && (await tx.commands.isFollowedBy(log, callId, workerId))) log.append(answer);
      })
      .catch((err: unknown) => this.warn(err, context));
  }

  /** A call may write to the log while its run has the lease, or while its row names this worker. */
  private fenced<T>(
    callId: string,
    { tenantId, sessionId, session }: EffectContext,
    work: (tx: TenantTx, log: SessionLog) => T | Promise<T>,
  ): Promise<T> {
    const { workerId } = this.leases;
    return this.store.tenantWithRetry(tenantId, async (tx) => {
      const log = await tx.sessions.lock(sessionId);
      const hasLease = log?.session.leaseEpoch === session.leaseEpoch && log.session.leaseOwner === workerId;
      if (!log || !(hasLease || (await tx.commands.isFollowedBy(log, callId, workerId)))) throw new LeaseLost();
      return work(tx, log);
    });
  }

  private warn(err: unknown, { tenantId, sessionId }: EffectContext): false {
    this.logger.warn({ err, tenantId, sessionId }, 'A command is left for a worker to attach to again');
    return false;
  }
}
