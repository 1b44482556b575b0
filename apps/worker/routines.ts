import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from '#settings';

/** Tasks that are done again and again, until `stop`. */
export class Routines {
  private readonly stopping = new AbortController();
  private readonly running: Promise<void>[] = [];
  readonly stopped: AbortSignal = this.stopping.signal;

  constructor(private readonly logger: Logger) {}

  /** Runs `task` now and after each pause. A run of failures is logged once. */
  every(pauseMs: number, name: string, task: () => Promise<unknown>): void {
    this.running.push(this.repeat(pauseMs, name, task));
  }

  /** Resolves when the tasks under way have finished. */
  async stop(): Promise<void> {
    this.stopping.abort();
    await Promise.all(this.running);
  }

  private async repeat(pauseMs: number, name: string, task: () => Promise<unknown>): Promise<void> {
    let failing = false;
    while (!this.stopped.aborted) {
      try {
        await task();
        failing = false;
      } catch (err) {
        if (!failing) this.logger.warn({ err }, `${name} failed, and will be tried again`);
        failing = true;
      }
      await sleep(pauseMs, undefined, { signal: this.stopped }).catch(() => undefined);
    }
  }
}
