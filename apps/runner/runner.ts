import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { Gauge } from 'prom-client';
import type { RunnerMachine } from '#protocol';
import {
  ChannelLost,
  Done,
  Request,
  type Channel,
  type Program,
  type RequestOf,
  type Sandboxes,
  type Status,
} from '#sandbox';
import type { Logger, Settings } from '#settings';
import { ProcessTable } from './processes/table.ts';
import { Requests } from './requests.ts';

const DRAIN_POLL_MS = 50;
/** How long workers get to record that the remaining processes were stopped. */
const LAST_WORDS_MS = 2000;

/** The sandboxes and processes of this machine. They do not depend on any link to the service. */
export class Runner {
  readonly boot = randomUUID();
  readonly #processes: ProcessTable;
  readonly #requests: Requests;
  readonly #draining = new AbortController();
  #caPem = '';
  #generation: string | undefined;

  constructor(
    private readonly sandboxes: Sandboxes,
    private readonly machine: RunnerMachine,
    private readonly settings: Settings,
    private readonly logger: Logger,
  ) {
    const processes = (this.#processes = new ProcessTable(sandboxes));
    this.#requests = new Requests(this.boot, sandboxes, processes);
    sandboxes.serveNetwork((socket, { sessionId }) => processes.connections.add(sessionId, socket), {
      caPem: () => this.#caPem,
    });
    gauge('paddock_runner_sandboxes_busy', 'Sandboxes that have a process running.', () => processes.status.busy);
    gauge(
      'paddock_runner_sandboxes',
      'How many may be busy before it takes no new session.',
      () => settings.PADDOCK_RUNNER_SANDBOXES,
    );
    gauge(
      'paddock_runner_processes_unattached',
      'Commands and jobs that no worker is following.',
      () => processes.status.unattached.length,
    );
  }

  get isDraining(): boolean {
    return this.#draining.signal.aborted;
  }

  /** Serves one channel of a link. It never rejects. */
  async serve(channel: Channel, onRegistered: (runnerId: string) => void): Promise<void> {
    try {
      const request = await channel.receive(Request);
      await (request.type === 'watch'
        ? this.#report(request, channel, onRegistered)
        : this.#requests.serve(request, channel));
      channel.close();
    } catch (err) {
      if (err instanceof ChannelLost) return;
      this.logger.error({ err }, 'A request failed');
      channel.close(err);
    }
  }

  /** Takes nothing new, lets calls and agent programs finish, and then stops what is left. */
  async drain(): Promise<void> {
    this.#requests.draining = true;
    this.#draining.abort();
    // A call that has ended stays in the table until its result is recorded.
    await this.#untilForgotten(this.settings.PADDOCK_RUNNER_DRAIN_SECONDS * 1000, mayBeCutShort);
    for (const process of this.#processes.all()) process.stop('lost');
    await this.#untilForgotten(LAST_WORDS_MS, () => false);
    await this.sandboxes.close();
  }

  async #untilForgotten(withinMs: number, isIgnored: (program: Program) => boolean): Promise<void> {
    const deadline = performance.now() + withinMs;
    const isDone = (): boolean => this.#processes.all().every(({ start }) => isIgnored(start.program));
    while (!isDone() && performance.now() < deadline) await sleep(DRAIN_POLL_MS);
  }

  async #report(
    { runnerId, beatMs, caPem, generation }: RequestOf<'watch'>,
    channel: Channel,
    onRegistered: (runnerId: string) => void,
  ): Promise<void> {
    this.#caPem = caPem;
    if (this.#generation !== undefined && generation !== this.#generation) {
      this.#processes.clearFences();
      this.#requests.isLogRestored = true;
    }
    this.#generation = generation;
    await channel.send({ type: 'hello', name: hostname(), machine: this.machine });
    channel.receive(Done).then(
      () => onRegistered(runnerId),
      () => undefined,
    );
    while (channel.isOpen) {
      const draining = this.isDraining;
      await channel.send(this.#status(draining));
      await sleep(beatMs, undefined, draining ? {} : { signal: this.#draining.signal }).catch(() => undefined);
    }
  }

  #status(draining: boolean): Status {
    const { isFull: diskFull, sizes } = this.sandboxes.disk.read();
    const capacity = this.settings.PADDOCK_RUNNER_SANDBOXES;
    return { type: 'status', ...this.#processes.status, capacity, diskFull, sizes: sizes.report(), draining };
  }
}

const mayBeCutShort = ({ lifetime, expendable = false }: Program): boolean => lifetime === 'background' || expendable;

function gauge(name: string, help: string, read: () => number): void {
  const metric: Gauge = new Gauge({ name, help, collect: () => metric.set(read()) });
}
