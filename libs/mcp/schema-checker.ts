import { fork, type ChildProcess } from 'node:child_process';
import { createHash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { shorten } from '#protocol';
import type { Task } from './schema-process.ts';

const HEAP_MB = 128;

/** Checks servers' schemas, and inputs against them, in another process and within a limit of time and memory. */
export class SchemaChecker {
  readonly #sound = new LRUCache<string, true>({ max: 10_000 });
  /** Each tenant's last task. A tenant has one task at a time in the queue, so it cannot crowd out the others. */
  readonly #lanes = new Map<string, Promise<unknown>>();
  #last: Promise<unknown> = Promise.resolve();
  #child: ChildProcess | undefined;
  #awaiting: { resolve(problem: string | null): void; reject(error: Error): void } | undefined;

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

  #run(task: Task): Promise<string | null> {
    const child = (this.#child ??= this.#start());
    return new Promise<string | null>((resolve, reject) => {
      this.#awaiting = { resolve, reject };
      child.send(task, () => undefined);
    });
  }

  /** It ends when our end of its channel closes. */
  #start(): ChildProcess {
    const child = fork(new URL('schema-process.js', import.meta.resolve('#mcp')), {
      env: {},
      execArgv: [`--max-old-space-size=${HEAP_MB}`],
      stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
    });
    const lost = (cause: unknown): void => {
      if (this.#child !== child) return;
      this.#child = undefined;
      if (cause === 'SIGABRT' || cause === 'SIGTRAP') this.#awaiting?.resolve(`checking took more than ${HEAP_MB} MB`);
      else this.#awaiting?.reject(new Error('The process that checks schemas has ended', { cause }));
    };
    return child
      .on('message', ({ problem }: { problem: string | null }) =>
        this.#awaiting?.resolve(problem && shorten(problem, 1000)),
      )
      .on('exit', (code, signal) => lost(signal ?? code))
      .on('error', lost);
  }
}
