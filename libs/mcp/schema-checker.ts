import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import { LRUCache } from 'lru-cache';
import { shorten } from '#protocol';
import type { Task } from './schema-thread.ts';

const CHECK_MS = 1000;
const HEAP_MB = 128;

/** Checks servers' schemas, and inputs against them, off the main thread and within a limit of time and memory. */
export class SchemaChecker {
  readonly #sound = new LRUCache<string, true>({ max: 10_000 });
  /** Each tenant's last task. A tenant has one task at a time before the thread, so it cannot crowd out the others. */
  readonly #lanes = new Map<string, Promise<unknown>>();
  #last: Promise<unknown> = Promise.resolve();
  #thread: Worker | undefined;

  /** What makes the schema unusable, or null. */
  async schemaProblem(tenantId: string, schema: Task['schema'], signal: AbortSignal): Promise<string | null> {
    const digest = createHash('sha256').update(JSON.stringify(schema)).digest('base64');
    if (this.#sound.get(digest)) return null;
    const problem = await this.check(tenantId, { schema }, signal);
    if (problem === null) this.#sound.set(digest, true);
    return problem;
  }

  /** Why the input cannot be said to fit, or null. */
  check(tenantId: string, task: Task, signal: AbortSignal): Promise<string | null> {
    const enqueue = (): Promise<string | null> => {
      signal.throwIfAborted();
      const running = this.#last.then(() => this.#run(task));
      this.#last = running.catch(() => undefined);
      return running;
    };
    const result = (this.#lanes.get(tenantId) ?? Promise.resolve()).then(enqueue);
    const lane = result
      .catch(() => undefined)
      .finally(() => this.#lanes.get(tenantId) === lane && this.#lanes.delete(tenantId));
    this.#lanes.set(tenantId, lane);
    return result;
  }

  async #run(task: Task): Promise<string | null> {
    const thread = (this.#thread ??= this.#start());
    try {
      // oxlint-disable-next-line unicorn/require-post-message-target-origin -- a thread's port has no origin
      thread.postMessage(task);
      const [problem] = (await once(thread, 'message')) as [string | null];
      return problem && shorten(problem, 1000);
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'ERR_WORKER_OUT_OF_MEMORY') throw error;
      return `checking took more than ${HEAP_MB} MB`;
    }
  }

  #start(): Worker {
    const thread = new Worker(new URL('schema-thread.js', import.meta.resolve('#mcp')), {
      workerData: CHECK_MS,
      env: {},
      execArgv: [],
      resourceLimits: { maxOldGenerationSizeMb: HEAP_MB },
    });
    thread.on('error', () => (this.#thread = undefined)).unref();
    return thread;
  }
}
