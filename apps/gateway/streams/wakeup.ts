/** The longest that a lost hint can delay a reader. */
export const TIMED_READ_MS = 3000;

/** What a reader sleeps on between reads. A ring while it is awake is kept for its next sleep. */
export class Alarm {
  private rung = false;
  private wake: (() => void) | undefined;
  private timedReadAt = performance.now() + TIMED_READ_MS;

  constructor(private readonly signal: AbortSignal) {
    signal.addEventListener('abort', () => this.ring(), { once: true });
  }

  ring(): void {
    this.rung = true;
    this.wake?.();
  }

  /** For a reader whose timed reads are made for it. */
  async rings(): Promise<void> {
    if (!this.rung && !this.signal.aborted) await new Promise<void>((resolve) => (this.wake = resolve));
    this.rung = false;
  }

  /** Resolves to whether a timed read is due, which rings alone cannot put off. */
  async next(): Promise<boolean> {
    if (!this.rung && !this.signal.aborted) {
      let timer: NodeJS.Timeout | undefined;
      await new Promise<void>((resolve) => {
        this.wake = resolve;
        timer = setTimeout(resolve, Math.max(0, this.timedReadAt - performance.now()) + 1);
      });
      clearTimeout(timer);
    }
    this.rung = false;
    if (performance.now() < this.timedReadAt) return false;
    this.timedReadAt = performance.now() + TIMED_READ_MS;
    return true;
  }
}
