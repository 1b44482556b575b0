import { availableParallelism } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { Inject, Injectable, type BeforeApplicationShutdown } from '@nestjs/common';
import { Egress } from '#egress';
import { newId, type Actor, type JobEnd, type JobStart } from '#protocol';
import { HandOver } from '#sandbox';
import { LOGGER, SETTINGS, type Logger, type Settings } from '#settings';
import { FairShare } from '#shares';
import { Store, type SessionLog, type SessionRef, type TenantTx } from '#store';
import { jobProgram, type JobControl, type JobRequest, type JobStartResult } from '#tools';
import { Network } from '../network/network.ts';
import type { EffectContext } from '../session/effect-context.ts';
import { Leases } from '../session/leases.ts';
import { SessionSandboxes } from '../session/sandboxes.ts';
import { LiveJob } from './live-job.ts';
import { processSource } from './process-source.ts';
import { reporterFor } from './reporter.ts';
import { socketSource } from './socket-source.ts';
import { ending, LOST, NOT_STARTED, type Source } from './source.ts';

const MAX_LISTED = 50;
/** A start that takes longer than this is blocked, perhaps on purpose, and no longer holds up other starts. */
const STARTING_MS = 500;
/** How long, and how often, to look for the end of a job that another worker was asked to stop. */
const STOP_POLL = { ms: 50, times: 300 };

interface HostedJob extends SessionRef {
  job: LiveJob;
  freeSlot(): void;
  /** Set once the job's start may have committed. It resolves once the job's end has committed. */
  reporting?: Promise<void>;
}

const AGENT: Actor = { type: 'system', id: 'agent', name: 'The agent' };

export function stoppedBy({ type, id, name }: Actor): JobEnd {
  return ending('stopped', type === 'system' && id !== AGENT.id ? 'Its run has ended.' : `${name} stopped it.`);
}

/** The jobs that this worker follows. They hold no queue slot. */
@Injectable()
export class JobHost implements BeforeApplicationShutdown {
  private readonly hosted = new Map<string, HostedJob>();
  private readonly shares: FairShare;
  /** Starting a process keeps a core busy, so a tenant that starts hundreds leaves one for the others. */
  private readonly starts = new FairShare(Math.max(2, availableParallelism()));

  constructor(
    private readonly store: Store,
    private readonly sandboxes: SessionSandboxes,
    private readonly leases: Leases,
    private readonly egress: Egress,
    private readonly network: Network,
    @Inject(SETTINGS) private readonly settings: Settings,
    @Inject(LOGGER) private readonly logger: Logger,
  ) {
    this.shares = new FairShare(settings.PADDOCK_MAX_WORKER_JOBS);
  }

  list(): { id: string; logged: boolean }[] {
    return [...this.hosted].map(([id, { reporting }]) => ({ id, logged: reporting !== undefined }));
  }

  hasRoomFor(tenantId: string): boolean {
    const freeSlot = this.shares.take(tenantId);
    freeSlot?.();
    return Boolean(freeSlot);
  }

  controlFor(callId: string, owner: EffectContext): JobControl {
    const { tenantId, sessionId } = owner;
    const read = <T>(work: (tx: TenantTx) => Promise<T>): Promise<T> => this.store.tenantWithRetry(tenantId, work);
    const own = (id: string): HostedJob | undefined =>
      this.hosted.get(id)?.sessionId === sessionId ? this.hosted.get(id) : undefined;
    return {
      start: (order, signal) => this.start(callId, owner, order, signal),
      list: async () => (await read((tx) => tx.jobs.list(sessionId, { limit: MAX_LISTED }))).data,
      async read(id) {
        const kept = own(id)?.job.kept;
        const job = await read((tx) => tx.jobs.withOutput(sessionId, id));
        return job && { ...job, ...kept?.read() };
      },
      stop: async (id) => {
        if (own(id)) await this.stop(id, stoppedBy(AGENT));
        const isRunning = async () => (await read((tx) => tx.jobs.followed(sessionId, id))) !== undefined;
        if (!(await isRunning())) return;
        await owner.fenced((tx, log) => tx.jobs.requestStop(log, AGENT, id));
        for (let left = STOP_POLL.times; left > 0 && !owner.signal.aborted && (await isRunning()); left--)
          await sleep(STOP_POLL.ms);
      },
    };
  }

  private async start(
    callId: string,
    owner: EffectContext,
    order: JobRequest,
    signal: AbortSignal,
  ): Promise<JobStartResult> {
    const { shares } = this;
    const freeSlot = shares.take(owner.tenantId);
    if (!freeSlot) {
      return {
        ok: false,
        reason: `This tenant has its share of the ${shares.size} jobs that the worker may run (PADDOCK_MAX_WORKER_JOBS): it runs ${shares.heldBy(owner.tenantId)}. Kill one, or try later.`,
      };
    }
    const begin = (): Promise<JobStartResult> => this.launch(callId, owner, order, freeSlot, signal);
    let launch: JobStartResult | undefined;
    try {
      return (launch = await ('url' in order.source ? begin() : this.fairly(owner.tenantId, begin, signal)));
    } catch (error) {
      if (!signal.aborted || error !== signal.reason || error instanceof HandOver) throw error;
      return { ok: false, reason: 'The call was cut short before the job began.' };
    } finally {
      // A job that exists keeps its slot until its end is in the log.
      if (!launch?.job) freeSlot();
    }
  }

  private async fairly(
    tenantId: string,
    begin: () => Promise<JobStartResult>,
    signal: AbortSignal,
  ): Promise<JobStartResult> {
    const started = async (): Promise<{ launching: Promise<JobStartResult> }> => {
      const launching = begin();
      await Promise.race([launching, sleep(STARTING_MS)]);
      return { launching };
    };
    return (await this.starts.within(tenantId, started, signal)).launching;
  }

  private async launch(
    callId: string,
    owner: EffectContext,
    { kind, description, source: wanted, timeoutMs }: JobRequest,
    freeSlot: () => void,
    signal: AbortSignal,
  ): Promise<JobStartResult> {
    let source: Source;
    if ('url' in wanted) {
      const route = await this.egress.route(new URL(wanted.url), owner.privateHosts, owner.tenantId);
      if (!route.ok) return { ok: false, reason: `No connection was made. ${route.reason}` };
      source = socketSource(wanted, route, await this.network.secretsAt(owner, wanted.url));
    } else {
      const { command, shell, readOnly } = wanted;
      const program = { ...jobProgram(command, shell, kind === 'monitor'), readOnly, timeoutMs };
      const sandbox = owner.sandbox.with({
        onConnection: this.sandboxes.acceptorFor(owner, () => this.isReadOnly(owner.sessionId)),
      });
      source = processSource(sandbox, { callId, program, cwd: shell.cwd, ...this.outputLimit });
    }

    const start: JobStart = {
      job_id: newId('job'),
      kind,
      description,
      ...('url' in wanted
        ? { command: null, url: wanted.url, read_only: true }
        : { command: wanted.command, url: null, read_only: wanted.readOnly }),
      expires_at: new Date(Date.now() + timeoutMs).toISOString(),
    };
    const hosted = this.host(owner, start, source, freeSlot, timeoutMs);
    const { job } = hosted;
    // The job's start commits with the call's result. If that commit failed, the job finds out with its first report.
    void owner.recorded.then(() => this.beginReports(hosted));

    const interrupt = (): void =>
      void job.stop(
        signal.reason instanceof HandOver ? signal.reason : ending('stopped', 'Its call was cut short as it began.'),
      );
    signal.addEventListener('abort', interrupt);
    if (signal.aborted) interrupt();
    const failure = await job.starting;
    signal.removeEventListener('abort', interrupt);
    if (failure instanceof HandOver) throw failure;
    if (failure === NOT_STARTED) return { ok: false, reason: `It did not begin. ${failure.message}`, retryable: true };
    return failure
      ? { ok: false, reason: `It could not begin. ${failure.message}`, job: start }
      : { ok: true, job: start };
  }

  /** Follows a job that has no worker, or that a call has just left. Its output is read from the start, and its lines go on after the last in the log. */
  async takeOver(tx: TenantTx, log: SessionLog, id: string): Promise<void> {
    const { tenantId, id: sessionId } = log.session;
    const [followed, placement] = await Promise.all([tx.jobs.followed(sessionId, id), tx.placements.of(sessionId)]);
    if (!followed || !placement || this.hosted.has(id)) return;
    const { start, processId: callId, linesOffset } = followed;
    if (callId === null) return void log.append({ type: 'job.ended', job_id: id, ...LOST });
    tx.jobs.takeOver(id, this.leases.workerId);
    const owner = { tenantId, sessionId, tenantNumber: placement.tenantNumber };
    const sandbox = this.sandboxes.at(placement, { owner, attachOnly: true }, () => this.isReadOnly(sessionId));
    const source = processSource(sandbox, {
      callId,
      linesOffset,
      isLeftover: !!start.left_running,
      ...this.outputLimit,
    });
    // A job that is already running is followed even beyond its tenant's share.
    this.beginReports(this.host(owner, start, source, this.shares.take(tenantId) ?? (() => undefined)));
  }

  private get outputLimit(): { maxOutputChars: number } {
    return { maxOutputChars: this.settings.PADDOCK_MAX_JOB_OUTPUT_CHARS };
  }

  private isReadOnly(sessionId: string): boolean {
    return [...this.hosted.values()].every((each) => each.sessionId !== sessionId || each.job.start.read_only);
  }

  private host(
    { tenantId, sessionId }: SessionRef,
    start: JobStart,
    source: Source,
    freeSlot: () => void,
    timeoutMs?: number,
  ): HostedJob {
    const onError = (err: unknown): void => this.logger.error({ err, tenantId, sessionId }, 'A job failed');
    const job = new LiveJob(start, source, { timeoutMs, ...this.outputLimit, onError });
    const hosted = { tenantId, sessionId, job, freeSlot };
    this.hosted.set(start.job_id, hosted);
    return hosted;
  }

  private beginReports(hosted: HostedJob): void {
    const { tenantId, sessionId, job } = hosted;
    const id = job.start.job_id;
    hosted.reporting = job
      .reportTo(reporterFor(this.store, { tenantId, sessionId }, id, this.leases.workerId))
      .catch((err: unknown) => {
        this.logger.error({ err, tenantId, sessionId }, 'A job could not report, and will be taken over');
        return job.stop(new HandOver());
      })
      .finally(() => {
        this.hosted.delete(id);
        hosted.freeSlot();
      });
  }

  /** Resolves when the job's processes are gone and its end is in the log, or when it has been handed over. */
  async stop(id: string, reason: JobEnd | HandOver): Promise<void> {
    const hosted = this.hosted.get(id);
    await hosted?.job.stop(reason);
    await hosted?.reporting;
  }

  /** Stops following a job. Its process goes on, but a WebSocket ends with the worker that opened it. */
  handOver(id: string): Promise<void> {
    return this.stop(id, new HandOver());
  }

  /** This runs after the worker's last step. */
  async beforeApplicationShutdown(): Promise<void> {
    const closed = ending('lost', 'Its worker was shut down. Start it again if you still need it.');
    await Promise.all(
      [...this.hosted].map(([id, { job }]) => (job.start.url === null ? this.handOver(id) : this.stop(id, closed))),
    );
  }
}
