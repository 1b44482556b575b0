import { availableParallelism } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { Inject, Injectable, type BeforeApplicationShutdown } from '@nestjs/common';
import { Egress } from '#egress';
import { newId, type JobEnd, type JobStart } from '#protocol';
import { Sandboxes, type SandboxOwner } from '#sandbox';
import { LOGGER, SETTINGS, type Logger, type Settings } from '#settings';
import { FairShare } from '#shares';
import { Store, type TenantTx } from '#store';
import type { JobControl, JobOrder, Launch } from '#tools';
import { Network } from '../network/network.ts';
import { LiveJob } from './live-job.ts';
import { processSource } from './process-source.ts';
import { reporterFor } from './reporter.ts';
import { socketSource } from './socket-source.ts';
import { ending, type Source } from './source.ts';

const LISTED = 50;
/** A start that takes longer is waiting for something, which its tenant may control, and gives up its place. */
const STARTING_MS = 500;

type Owner = SandboxOwner & { privateHosts: string[] };

interface Hosted {
  owner: Owner;
  job: LiveJob;
  freePlace(): void;
  /** Set once the job may be in the log. It settles when the job's end is. */
  reporting?: Promise<void>;
}

/** The jobs that run on this worker. They hold no queue slot. */
@Injectable()
export class JobHost implements BeforeApplicationShutdown {
  private readonly hosted = new Map<string, Hosted>();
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

  has(id: string): boolean {
    return this.hosted.has(id);
  }

  /** The jobs that should by now be in the log. */
  reporting(): string[] {
    return [...this.hosted].flatMap(([id, { reporting }]) => (reporting ? id : []));
  }

  controlFor(owner: Owner): JobControl {
    const { tenantId, sessionId } = owner;
    const read = <T>(work: (tx: TenantTx) => Promise<T>): Promise<T> => this.store.patiently(tenantId, work);
    const own = (id: string): Hosted | undefined =>
      this.hosted.get(id)?.owner.sessionId === sessionId ? this.hosted.get(id) : undefined;
    return {
      start: (order, signal) => this.start(owner, order, signal),
      list: async () => (await read((tx) => tx.jobs.list(sessionId, { limit: LISTED }))).data,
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

  private async start(owner: Owner, order: JobOrder, signal: AbortSignal): Promise<Launch> {
    const { shares } = this;
    const freePlace = shares.take(owner.tenantId);
    if (!freePlace) {
      return {
        ok: false,
        reason: `This tenant has its share of the ${shares.size} jobs that the worker may run (PADDOCK_MAX_WORKER_JOBS): it runs ${shares.heldBy(owner.tenantId)}. Kill one, or try later.`,
      };
    }
    const begin = (): Promise<Launch> => this.launch(owner, order, freePlace, signal);
    let launch: Launch | undefined;
    try {
      return (launch = await ('url' in order.source ? begin() : this.inTurn(owner.tenantId, begin, signal)));
    } catch (error) {
      if (!signal.aborted || error !== signal.reason) throw error;
      return { ok: false, reason: 'The call was cut short before the job began.' };
    } finally {
      // A job that exists keeps the place until its end is in the log.
      if (!launch?.job) freePlace();
    }
  }

  private async inTurn(tenantId: string, begin: () => Promise<Launch>, signal: AbortSignal): Promise<Launch> {
    const started = async (): Promise<{ launching: Promise<Launch> }> => {
      const launching = begin();
      await Promise.race([launching, sleep(STARTING_MS)]);
      return { launching };
    };
    return (await this.starts.within(tenantId, started, signal)).launching;
  }

  private async launch(
    owner: Owner,
    { kind, description, source: wanted, timeoutMs }: JobOrder,
    freePlace: () => void,
    signal: AbortSignal,
  ): Promise<Launch> {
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
    this.hosted.set(start.job_id, { owner, job, freePlace });

    const interrupt = (): void => void job.stop(ending('stopped', 'Its call was cut short as it began.'));
    signal.addEventListener('abort', interrupt);
    if (signal.aborted) interrupt();
    const failure = await job.starting;
    signal.removeEventListener('abort', interrupt);
    return failure
      ? { ok: false, reason: `It could not begin. ${failure.message}`, job: start }
      : { ok: true, job: start };
  }

  /** Lets a job report, once the transaction that should have logged its start is over. */
  release(id: string): void {
    const hosted = this.hosted.get(id);
    if (!hosted) return;
    const { owner, job } = hosted;
    hosted.reporting = job
      .reportTo(reporterFor(this.store, owner, id))
      .catch((err: unknown) => {
        this.logger.error(
          { err, tenantId: owner.tenantId, sessionId: owner.sessionId },
          'A job could not report, and was stopped',
        );
        return job.stop(ending('lost', 'It could not report.'));
      })
      .finally(() => {
        this.hosted.delete(id);
        hosted.freePlace();
      });
  }

  /** Resolves when the job's processes are gone and its end is in the log. */
  async stop(id: string, end: JobEnd): Promise<void> {
    const hosted = this.hosted.get(id);
    await hosted?.job.stop(end);
    await hosted?.reporting;
  }

  /** After the last step here has finished. A process cannot move to another worker, so the agent is told. */
  async beforeApplicationShutdown(): Promise<void> {
    const end = ending('lost', 'Its worker was shut down. Start it again if you still need it.');
    await Promise.all([...this.hosted.keys()].map((id) => this.stop(id, end)));
  }
}
