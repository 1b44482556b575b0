import type { WebSocket } from 'ws';
import { ApiError, CLOSE_CODES, invalidRequest, type FrameId, type ServerFrame } from '#protocol';
import type { Caller } from '#store';
import type { CloseReason, StreamHandle } from '../streams/stream-registry.ts';

const PING_MS = 20_000;
const CLOSE_GRACE_MS = 5000;

const CLOSE_MESSAGES: Record<keyof typeof CLOSE_CODES, string> = {
  restarting: 'The gateway is stopping. Connect again and resume.',
  revoked: 'Access has ended.',
  stuck: 'The client stopped reading. Connect again and resume.',
};

/** One authenticated socket and its subscriptions. */
export class ClientSocket {
  private readonly subscriptions = new Map<FrameId, AbortController>();

  constructor(
    private readonly socket: WebSocket,
    readonly caller: Caller,
    private readonly stream: StreamHandle,
    private readonly maxSubscriptions: number,
  ) {
    // A ping keeps proxies from closing a quiet socket, and makes the kernel notice a peer that has vanished.
    const pings = setInterval(() => socket.ping(), PING_MS);
    const close = (): void => {
      clearInterval(pings);
      for (const subscription of this.subscriptions.values()) subscription.abort();
      const reason = stream.signal.reason as CloseReason;
      if (reason === 'gone') return;
      socket.close(CLOSE_CODES[reason], CLOSE_MESSAGES[reason]);
      setTimeout(() => socket.terminate(), CLOSE_GRACE_MS).unref();
    };
    if (stream.signal.aborted) close();
    else stream.signal.addEventListener('abort', close);
  }

  /** Resolves when the frames have been written, which gives the sender backpressure. */
  send(...frames: ServerFrame[]): Promise<void> {
    const texts = frames.map((frame) => JSON.stringify(frame));
    const bytes = texts.reduce((total, text) => total + text.length, 0);
    return this.stream.deliver(bytes, (done) => {
      texts.forEach((text, index) => this.socket.send(text, index === texts.length - 1 ? done : undefined));
    });
  }

  /** Aborting the controller ends the subscription and frees its id. */
  subscribe(id: FrameId): AbortController {
    if (this.subscriptions.has(id))
      throw invalidRequest('id: is that of an open subscription. Choose another, or unsubscribe first.');
    if (this.subscriptions.size >= this.maxSubscriptions) {
      throw new ApiError(
        'limit_reached',
        `A socket may have ${this.maxSubscriptions} subscriptions (PADDOCK_MAX_SUBSCRIPTIONS). Unsubscribe from one, or open another socket.`,
      );
    }
    const subscription = new AbortController();
    this.subscriptions.set(id, subscription);
    subscription.signal.addEventListener('abort', () => this.subscriptions.delete(id));
    if (this.stream.signal.aborted) subscription.abort();
    return subscription;
  }

  unsubscribe(id: FrameId): void {
    this.subscriptions.get(id)?.abort();
  }
}
