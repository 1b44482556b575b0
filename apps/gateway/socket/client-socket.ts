import type { WebSocket } from 'ws';
import { CLOSE_CODES, ApiError, type FrameId, type ServerFrame } from '#protocol';
import type { Caller } from '#store';
import type { Parting, Watcher } from '../streams/open-streams.ts';

const PING_MS = 20_000;
const CLOSE_GRACE_MS = 5000;

const FAREWELLS: Record<keyof typeof CLOSE_CODES, string> = {
  restarting: 'The gateway is stopping. Connect again and resume.',
  revoked: 'Access has ended.',
  stuck: 'The client stopped reading. Connect again and resume.',
};

/** One authenticated socket and its subscriptions. */
export class Connection {
  private readonly subscriptions = new Map<FrameId, AbortController>();

  constructor(
    private readonly socket: WebSocket,
    readonly caller: Caller,
    private readonly watcher: Watcher,
    private readonly maxSubscriptions: number,
  ) {
    // A ping keeps proxies from closing a quiet socket, and makes the kernel notice a peer that has vanished.
    const pings = setInterval(() => socket.ping(), PING_MS);
    const part = (): void => {
      clearInterval(pings);
      for (const subscription of this.subscriptions.values()) subscription.abort();
      const reason = watcher.signal.reason as Parting;
      if (reason === 'gone') return;
      socket.close(CLOSE_CODES[reason], FAREWELLS[reason]);
      setTimeout(() => socket.terminate(), CLOSE_GRACE_MS).unref();
    };
    if (watcher.signal.aborted) part();
    else watcher.signal.addEventListener('abort', part);
  }

  /** Resolves when the frames have left, which paces whoever sends them. */
  send(...frames: ServerFrame[]): Promise<void> {
    const texts = frames.map((frame) => JSON.stringify(frame));
    const bytes = texts.reduce((total, text) => total + text.length, 0);
    return this.watcher.deliver(bytes, (done) => {
      texts.forEach((text, index) => this.socket.send(text, index === texts.length - 1 ? done : undefined));
    });
  }

  /** Aborting the controller ends the subscription and frees its id. */
  subscribe(id: FrameId): AbortController {
    if (this.subscriptions.has(id))
      throw new ApiError(
        'invalid_request',
        'id: is that of an open subscription. Choose another, or unsubscribe first.',
      );
    if (this.subscriptions.size >= this.maxSubscriptions) {
      throw new ApiError(
        'limit_reached',
        `A socket may have ${this.maxSubscriptions} subscriptions (PADDOCK_MAX_SUBSCRIPTIONS). Unsubscribe from one, or open another socket.`,
      );
    }
    const subscription = new AbortController();
    this.subscriptions.set(id, subscription);
    subscription.signal.addEventListener('abort', () => this.subscriptions.delete(id));
    if (this.watcher.signal.aborted) subscription.abort();
    return subscription;
  }

  unsubscribe(id: FrameId): void {
    this.subscriptions.get(id)?.abort();
  }
}
