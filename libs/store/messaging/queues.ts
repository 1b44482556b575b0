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
import { reconnectDelay } from './redis-transport.ts';
import { isOutage } from '../postgres/database.ts';
import type { QueueMessages } from './messages.ts';

export interface Consumer {
  /** Stops taking jobs, and waits for those in hand unless forced. */
  close(force?: boolean): Promise<void>;
}

interface Producer {
  add(name: string, data: unknown, options: JobsOptions): Promise<unknown>;
  getWaitingCount(): Promise<number>;
  close(): Promise<void>;
}

/** How long to wait for a queue that may be away. */
const PATIENCE_MS = 2000;

/** BullMQ, on Redis or on Postgres. Jobs only name work that Postgres already records, so none is kept or retried. */
export class Queues {
  private readonly producers = new Map<string, Producer>();
  private shared: PostgresConnection | undefined;
  private lastComplaint = 0;

  constructor(
    private readonly urls: { database: string; redis: string | undefined },
    private readonly logger: Logger,
  ) {}

  /**
   * BullMQ would name its schema in the startup parameter `options`, which poolers refuse. One in the URL, even an
   * empty one, takes the place of BullMQ's, and the schema is set on each connection instead.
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

  private readonly complain = (err: unknown): void => {
    if (Date.now() - this.lastComplaint < 10_000) return;
    this.lastComplaint = Date.now();
    this.logger.warn({ err }, 'The queue is unreachable; work waits in Postgres until it is back');
  };

  /** All producers share it, so that the number of connections does not grow with the number of pools. */
  private sharedConnection(): PostgresConnection {
    if (this.shared) return this.shared;
    const connection = new PostgresConnection(this.postgres).on('error', this.complain);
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
    queue.on('error', this.complain);
    // A queue whose first connection failed stays failed, so the next job gets a new one.
    queue.waitUntilReady().catch(() => {
      this.producers.delete(name);
      return queue.close().catch(() => undefined);
    });
    this.producers.set(name, queue);
    return queue;
  }

  /** A job whose `jobId` is already waiting or active is dropped. */
  async add<Kind extends keyof QueueMessages>(
    kind: Kind,
    pool: string,
    job: QueueMessages[Kind],
    options: Pick<JobsOptions, 'jobId' | 'delay'> = {},
  ): Promise<void> {
    const adding = this.producer(`${kind}-${pool}`).add(kind, job, {
      ...options,
      removeOnComplete: true,
      removeOnFail: true,
    });
    await impatiently(adding);
  }

  async consume<Kind extends keyof QueueMessages>(
    kind: Kind,
    pool: string,
    concurrency: number,
    handle: (job: QueueMessages[Kind], queuedAt: number) => Promise<void>,
  ): Promise<Consumer> {
    const process: Processor<QueueMessages[Kind], void> = (job) => handle(job.data, job.timestamp);
    // A job is harmless to repeat, so one that outlives several workers has not failed.
    const stalls = { lockDuration: 10_000, stalledInterval: 5000, maxStalledCount: 1000 };
    const options = { concurrency, ...stalls, runRetryDelay: 500, drainDelay: 1 };
    const { redis: url } = this.urls;
    const worker = url
      ? new Worker(`${kind}-${pool}`, process, { ...options, connection: { url, retryStrategy: reconnectDelay } })
      : new Worker(`${kind}-${pool}`, process, { ...options, connection: this.postgres }, createPostgresBackend);
    worker.on('error', this.complain);
    worker.on('failed', (_job, err) =>
      isOutage(err) ? this.complain(err) : this.logger.error({ err }, `A job of the ${kind} queue failed`),
    );
    await worker.waitUntilReady();
    return worker;
  }

  reachable(pool: string): Promise<boolean> {
    return impatiently(this.producer(`turns-${pool}`).getWaitingCount()).then(
      () => true,
      () => false,
    );
  }

  async close(): Promise<void> {
    await Promise.allSettled([...this.producers.values()].map((queue) => impatiently(queue.close())));
    if (this.shared) await impatiently(this.shared.close()).catch(() => undefined);
  }
}

function impatiently<T>(work: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(new Error(`The queue did not answer within ${PATIENCE_MS} ms`)), PATIENCE_MS);
    work.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}
