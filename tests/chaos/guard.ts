import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '#protocol';

const STALL_SECONDS = 90;

/** Bounds a run: every wait ends when any part of the run fails, or when the run has stalled. */
export class RunGuard {
  /** Why the run was cut short, if it was. */
  failure: string | null = null;
  private readonly ending = new AbortController();
  private readonly stall = setTimeout(() => this.fail(`Nothing moved for ${STALL_SECONDS} s`), STALL_SECONDS * 1000);

  constructor() {
    setMaxListeners(0, this.signal);
  }

  get signal(): AbortSignal {
    return this.ending.signal;
  }

  progressed(): void {
    this.stall.refresh();
  }

  sleep(ms: number): Promise<void> {
    return sleep(ms, undefined, { signal: this.signal });
  }

  async until(holds: () => boolean | Promise<boolean>, everyMs = 25): Promise<void> {
    while (!(await holds())) await this.sleep(everyMs);
  }

  /** Fails the run if the work fails. The returned promise never rejects. */
  supervise(what: string, work: Promise<unknown>): Promise<void> {
    return work.then(
      () => undefined,
      (error: unknown) => this.fail(`${what}: ${messageOf(error)}`),
    );
  }

  fail(why: string): void {
    if (!this.signal.aborted) this.failure = why;
    this.end();
  }

  end(): void {
    clearTimeout(this.stall);
    this.ending.abort();
  }
}
