import { availableParallelism } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { Inject, Injectable, type BeforeApplicationShutdown } from '@nestjs/common';
import { Egress } from '#egress';
import { newId, type JobEnd, type JobStart } from '#protocol';
import { Sandboxes } from '#sandbox';
import { LOGGER, SETTINGS, type Logger, type Settings } from '#settings';
import { FairShare } from '#shares';
import { Store, type TenantTx } from '#store';
import type { JobControl, JobRequest, JobStartResult } from '#tools';
import { Network } from '../network/network.ts';
import type { EffectContext } from '../session/effect-context.ts';
import { LiveJob } from './live-job.ts';
import { processSource } from './process-source.ts';
import { reporterFor } from './reporter.ts';
import { socketSource } from './socket-source.ts';
import { ending, type Source } from './source.ts';

const MAX_LISTED = 50;
/** A start that takes longer than this is blocked, perhaps on purpose, and no longer holds up other starts. */
const STARTING_MS = 500;

interface HostedJob {
  sessionId: string;
  job: LiveJob;
  freeSlot(): void;
  /** Set once the job's start may have committed. It resolves once the job's end has committed. */
  reporting?: Promise<void>;
}

/** The jobs that run on this worker. They hold no queue slot. */
@Injectable()
export class JobHost implements BeforeApplicationShutdown {
  private readonly hosted = new Map<string, HostedJob>();
  private readonly shares: FairShare;
  /** Starting a process keeps a core busy, so a tenant that starts hundreds leaves one for the others. */
  private readonly starts = new FairShare(Math.max(2, availableParallelism()));

  constructor(
    private readonly store: Store,
    private readonly sandboxes: Sandboxes,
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

  controlFor(owner: EffectContext): JobControl {
    const { tenantId, sessionId } = owner;
    const read = <T>(work: (tx: TenantTx) => Promise<T>): Promise<T> => this.store.tenantWithRetry(tenantId, work);
    const own = (id: string): HostedJob | undefined =>
      this.hosted.get(id)?.sessionId === sessionId ? this.hosted.get(id) : undefined;
    return {
      start: (order, signal) => this.start(owner, order, signal),
      list: async () => (await read((tx) => tx.jobs.list(sessionId, { limit: MAX_LISTED }))).data,
      async read(id) {
        const kept = own(id)?.job.kept;
        const job = await read((tx) => tx.jobs.withOutput(sessionId, id));
        return job && { ...job, ...kept?.read() };
      },
      stop: async (id) => {
        if (own(id)) await this.stop(id, ending('stopped', 'The agent stopped it.'));
      },
    };
  }

  private async start(owner: EffectContext, order: JobRequest, signal: AbortSignal): Promise<JobStartResult> {
    const { shares } = this;
    const freeSlot = shares.take(owner.tenantId);
    if (!freeSlot) {
      return {
        ok: false,
        reason: `This tenant has its share of the ${shares.size} jobs that the worker may run (PADDOCK_MAX_WORKER_JOBS): it runs ${shares.heldBy(owner.tenantId)}. Kill one, or try later.`,
      };
    }
    const begin = (): Promise<JobStartResult> => this.launch(owner, order, freeSlot, signal);
    let launch: JobStartResult | undefined;
    try {
      return (launch = await ('url' in order.source ? begin() : this.fairly(owner.tenantId, begin, signal)));
    } catch (error) {
      if (!signal.aborted || error !== signal.reason) throw error;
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
    owner: EffectContext,
    { kind, description, source: wanted, timeoutMs }: JobRequest,
    freeSlot: () => void,
    signal: AbortSignal,
  ): Promise<JobStartResult> {
    const { PADDOCK_MAX_JOB_OUTPUT_CHARS: maxOutputChars } = this.settings;
    let source: Source;
    if ('url' in wanted) {
      const route = await this.egress.route(new URL(wanted.url), owner.privateHosts, owner.tenantId);
      if (!route.ok) return { ok: false, reason: `No connection was made. ${route.reason}` };
      source = socketSource(wanted, route, await this.network.secretsAt(owner, wanted.url));
    } else {
      source = processSource(this.sandboxes.get(owner), wanted, kind === 'monitor');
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
    const { tenantId, sessionId } = owner;
    const onError = (err: unknown): void => this.logger.error({ err, tenantId, sessionId }, 'A job failed');
    const job = new LiveJob(start, source, { timeoutMs, maxOutputChars, onError });
    const hosted = { sessionId, job, freeSlot };
    this.hosted.set(start.job_id, hosted);
    // The job's start commits with the call's result. If that commit failed, the job finds out with its first report.
    void owner.recorded.then(() => this.beginReports(hosted, tenantId));

    const interrupt = (): void => void job.stop(ending('stopped', 'Its call was cut short as it began.'));
    signal.addEventListener('abort', interrupt);
    if (signal.aborted) interrupt();
    const failure = await job.starting;
    signal.removeEventListener('abort', interrupt);
    return failure
      ? { ok: false, reason: `It could not begin. ${failure.message}`, job: start }
      : { ok: true, job: start };
  }

  private beginReports(hosted: HostedJob, tenantId: string): void {
    const { sessionId, job } = hosted;
    const id = job.start.job_id;
    hosted.reporting = job
      .reportTo(reporterFor(this.store, { tenantId, sessionId }, id))
      .catch((err: unknown) => {
        this.logger.error({ err, tenantId, sessionId }, 'A job could not report, and was stopped');
        return job.stop(ending('lost', 'It could not report.'));
      })
      .finally(() => {
        this.hosted.delete(id);
        hosted.freeSlot();
      });
  }

  /** Resolves when the job's processes are gone and its end is in the log. */
  async stop(id: string, end: JobEnd): Promise<void> {
    const hosted = this.hosted.get(id);
    await hosted?.job.stop(end);
    await hosted?.reporting;
  }

  /** This runs after the worker's last step. A process cannot move to another worker, so the agent is told. */
  async beforeApplicationShutdown(): Promise<void> {
    const end = ending('lost', 'Its worker was shut down. Start it again if you still need it.');
    await Promise.all([...this.hosted.keys()].map((id) => this.stop(id, end)));
  }
}
