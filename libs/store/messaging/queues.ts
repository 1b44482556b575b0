import {
  createPostgresBackend,
  PostgresConnection,
  PostgresQueueBackend,
  Queue,
  Worker,
  type JobsOptions,
  type Processor,
} from 'bullmq';
import type pg from 'pg';
import type { Logger } from '#settings';
import { isOutage } from '../postgres/errors.ts';
import type { QueueMessages } from './messages.ts';
import { reconnectDelay } from './redis-transport.ts';

export interface Consumer {
  /** Stops taking messages. Unless forced, it waits for those that are being handled. */
  close(force?: boolean): Promise<void>;
}

interface Producer {
  add(name: string, data: unknown, options: JobsOptions): Promise<unknown>;
  getWaitingCount(): Promise<number>;
  close(): Promise<void>;
}

/** How long to wait for a queue that may be unreachable. */
const TIMEOUT_MS = 2000;

/** BullMQ, on Redis or on Postgres. A message only names work that Postgres already records, so none is kept or retried. */
export class Queues {
  private readonly producers = new Map<string, Producer>();
  private shared: PostgresConnection | undefined;
  private lastWarningAt = 0;

  constructor(
    private readonly urls: { database: string; redis: string | undefined },
    private readonly logger: Logger,
  ) {}

  /**
   * BullMQ names its schema in the startup parameter `options`, which poolers refuse. An `options` in the URL, even an
   * empty one, overrides BullMQ's, so this adds one and sets the schema on each connection instead.
   */
  private get postgres() {
    const { database: url } = this.urls;
    return {
      connectionString: /[?&]options=/.test(url) ? url : `${url}${url.includes('?') ? '&' : '?'}options=`,
      onConnect: (client: pg.ClientBase) => client.query('SET search_path = bullmq'),
      application_name: 'paddock-queue',
      migrate: true,
      max: 2,
    };
  }

  private readonly warnUnreachable = (err: unknown): void => {
    if (Date.now() - this.lastWarningAt < 10_000) return;
    this.lastWarningAt = Date.now();
    this.logger.warn({ err }, 'The queue is unreachable; work waits in Postgres until it is back');
  };

  /** All producers share one connection, so that the number of connections does not grow with the number of pools. */
  private sharedConnection(): PostgresConnection {
    if (this.shared) return this.shared;
    const connection = new PostgresConnection(this.postgres).on('error', this.warnUnreachable);
    connection.waitUntilReady().catch(() => {
      this.shared = undefined;
      return connection.close().catch(() => undefined);
    });
    return (this.shared = connection);
  }

  private producer(name: string): Producer {
    const known = this.producers.get(name);
    if (known) return known;
    const { redis: url } = this.urls;
    const queue = url
      ? new Queue(name, { connection: { url, retryStrategy: reconnectDelay, maxRetriesPerRequest: 0 } })
      : new Queue(
          name,
          { connection: this.postgres },
          () => new PostgresQueueBackend(this.sharedConnection(), name, { connection: this.postgres }, false),
        );
    queue.on('error', this.warnUnreachable);
    // A queue whose first connection failed never recovers, so the next message gets a new queue.
    queue.waitUntilReady().catch(() => {
      this.producers.delete(name);
      return queue.close().catch(() => undefined);
    });
    this.producers.set(name, queue);
    return queue;
  }

  /** A message is dropped if one with the same `jobId`, which is BullMQ's name for its id, is waiting or being handled. */
  async add<Kind extends keyof QueueMessages>(
    kind: Kind,
    pool: string,
    message: QueueMessages[Kind],
    options: Pick<JobsOptions, 'jobId' | 'delay'> = {},
  ): Promise<void> {
    const producer = this.producer(`${kind}-${pool}`);
    await withTimeout(producer.add(kind, message, { ...options, removeOnComplete: true, removeOnFail: true }));
  }

  async consume<Kind extends keyof QueueMessages>(
    kind: Kind,
    pool: string,
    concurrency: number,
    handle: (message: QueueMessages[Kind], queuedAt: number) => Promise<void>,
  ): Promise<Consumer> {
    const process: Processor<QueueMessages[Kind], void> = (job) => handle(job.data, job.timestamp);
    // A message is harmless to repeat, so it does not fail however many workers die while handling it.
    const stalls = { lockDuration: 10_000, stalledInterval: 5000, maxStalledCount: 1000 };
    const options = { concurrency, ...stalls, runRetryDelay: 500, drainDelay: 1 };
    const { redis: url } = this.urls;
    const worker = url
      ? new Worker(`${kind}-${pool}`, process, { ...options, connection: { url, retryStrategy: reconnectDelay } })
      : new Worker(`${kind}-${pool}`, process, { ...options, connection: this.postgres }, createPostgresBackend);
    worker.on('error', this.warnUnreachable);
    worker.on('failed', (_job, err) =>
      isOutage(err) ? this.warnUnreachable(err) : this.logger.error({ err }, `A message of the ${kind} queue failed`),
    );
    await worker.waitUntilReady();
    return worker;
  }

  reachable(pool: string): Promise<boolean> {
    return withTimeout(this.producer(`turns-${pool}`).getWaitingCount()).then(
      () => true,
      () => false,
    );
  }

  async close(): Promise<void> {
    await Promise.allSettled([...this.producers.values()].map((queue) => withTimeout(queue.close())));
    if (this.shared) await withTimeout(this.shared.close()).catch(() => undefined);
  }
}

function withTimeout<T>(work: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(new Error(`The queue did not answer within ${TIMEOUT_MS} ms`)), TIMEOUT_MS);
    work.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}
