import type { Client } from '#client';

const CHECK_MS = 2000;

/** Says what holds up a session that has gone quiet. No event tells of a wait for a worker, or for the tenant's cap. */
export class WaitWatcher {
  private readonly stopped = new AbortController();
  private readonly timer = setTimeout(() => void this.check(), CHECK_MS);
  private lastReason: string | undefined;

  constructor(
    private readonly client: Client,
    private readonly sessionId: string,
    private readonly say: (message: string) => void,
  ) {}

  /** Call this for each event, so that only a quiet session is read. */
  onEvent(): void {
    if (!this.stopped.signal.aborted) this.timer.refresh();
  }

  stop(): void {
    this.stopped.abort();
    clearTimeout(this.timer);
  }

  private async check(): Promise<void> {
    const { signal } = this.stopped;
    // The live connection reports a server that is away.
    const session = await this.client.getSession(this.sessionId, { signal }).catch(() => undefined);
    if (signal.aborted) return;
    if (session) {
      const wait = session.paddock.waiting_for;
      // A wait for a runner is in the log, as a notice.
      if (wait && wait.reason !== 'runner' && wait.reason !== this.lastReason) this.say(wait.message);
      this.lastReason = wait?.reason;
    }
    if (session?.status !== 'idle') this.timer.refresh();
  }
}
