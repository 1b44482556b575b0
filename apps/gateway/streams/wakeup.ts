import type { Store, TenantNotification } from '#store';

/** How often a reader polls, and so the longest that a lost notification can delay it. */
export const POLL_MS = 3000;

/** Lets a reader sleep between reads. A wake-up that comes while the reader is busy ends its next sleep at once. */
export class Wakeup {
  private pending = false;
  private resolve: (() => void) | undefined;
  private pollAt = performance.now() + POLL_MS;

  constructor(private readonly signal: AbortSignal) {
    signal.addEventListener('abort', () => this.wake(), { once: true });
  }

  /** Wakes the reader for the tenant's notifications that match, and whenever the bus may have lost some. */
  subscribe(
    { bus }: Store,
    tenantId: string,
    matches: (notification: TenantNotification) => boolean,
  ): Promise<unknown> {
    return bus.subscribe(
      'tenant',
      tenantId,
      (received) => (!received || matches(received)) && this.wake(),
      this.signal,
    );
  }

  wake(): void {
    this.pending = true;
    this.resolve?.();
  }

  /** Sleeps until the next wake-up. */
  async wait(): Promise<void> {
    if (!this.pending && !this.signal.aborted) await new Promise<void>((resolve) => (this.resolve = resolve));
    this.pending = false;
  }

  /** Sleeps until the next wake-up or poll, and returns whether a poll is due. Wake-ups do not postpone the poll. */
  async waitOrPoll(): Promise<boolean> {
    const timer = setTimeout(() => this.wake(), Math.max(0, this.pollAt - performance.now()) + 1);
    await this.wait();
    clearTimeout(timer);
    if (performance.now() < this.pollAt) return false;
    this.pollAt = performance.now() + POLL_MS;
    return true;
  }
}
