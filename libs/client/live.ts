import type { z } from 'zod';
import type {
  Api,
  Approval,
  ApprovalDecision,
  ChannelItems,
  Delta,
  FrameId,
  InputEvent,
  InputParams,
  ReplyOf,
  ServerFrame,
  SessionEvent,
} from '#protocol';
import { errorFrom, PaddockError } from './error.ts';
import { liveConnection } from './live-socket.ts';
import { newIdempotencyKey } from './retry.ts';
import { stayConnected, type SocketConnection, type WebSocketLike } from './socket.ts';
import type { RequestOptions } from './transport.ts';

const MAX_SENDS = 5;

export interface LiveOptions {
  /** The global one by default. Node 20 has none: pass that of the `ws` package. */
  WebSocket?: new (url: string) => WebSocketLike;
  /** The time between pings; 15 s by default. A connection that is silent from one ping to the next is replaced. */
  heartbeatMs?: number;
}

export type LiveState =
  | { status: 'connecting' | 'open' }
  | { status: 'reconnecting'; error: PaddockError }
  /** Final. The error is null after `close`. */
  | { status: 'closed'; error: PaddockError | null };

interface SubscriptionListener {
  /** The subscription is over: it was refused, or access ended. A lost connection is no error. */
  onError(error: PaddockError): void;
}

export interface SessionListener extends SubscriptionListener {
  /** The seq of the last event that you have; 0 by default, for the whole log. */
  after?: number;
  /** Called once for each event, in order, however often the connection is replaced. */
  onEvent(event: SessionEvent): void;
  /** Live text, which can have gaps: see its `offset`. */
  onDelta?(delta: Delta): void;
}

export interface ChannelListener<Item> extends SubscriptionListener {
  /** A snapshot replaces all earlier items. One arrives after each reconnection. */
  onSnapshot(items: Item[], truncated: boolean): void;
  onChange(item: Item): void;
  /** The jobs channel also carries each monitor's events. */
  onEvent?(event: SessionEvent, sessionId: string | undefined): void;
}

/** A subscription, or an unanswered request. All are sent again on each new connection, oldest first. */
interface PendingFrame {
  event: 'subscribe' | 'send' | 'decide';
  /** The frame's data. Throws a PaddockError if it should not be sent again. */
  data(): object;
  received(frame: ServerFrame, finish: () => void): void;
  failed(error: PaddockError): void;
}

/** The WebSocket API. It reconnects by itself, and resumes its subscriptions. */
export class Live {
  private current: LiveState = { status: 'connecting' };
  private readonly watchers = new Set<(state: LiveState) => void>();
  private readonly pending = new Map<FrameId | null, PendingFrame>();
  private readonly closing = new AbortController();
  private connection: SocketConnection | undefined;
  private lastId = 0;

  /** @param newUrl Gives the socket's URL, with a new single-use ticket in it. */
  constructor(newUrl: (options: RequestOptions) => Promise<string>, options: LiveOptions) {
    const { WebSocket = (globalThis as LiveOptions).WebSocket, heartbeatMs = 15_000 } = options;
    if (!WebSocket) {
      throw new PaddockError(
        'invalid_request',
        "This runtime has no WebSocket. Pass one, as in live({ WebSocket }) after `import WebSocket from 'ws'`.",
      );
    }
    const { signal } = this.closing;
    const connect = async (): Promise<SocketConnection> => {
      const url = await newUrl({ signal, retries: 0, timeoutMs: 2 * heartbeatMs });
      signal.throwIfAborted();
      return (this.connection = liveConnection(new WebSocket(url), heartbeatMs, {
        onOpen: () => this.changed({ status: 'open' }),
        onFrame: (frame) => this.received(frame),
      }));
    };
    const onLost = (error: PaddockError): void => {
      if (error.status === 401 || error.status === 403) this.shutDown(error);
      else this.changed({ status: 'reconnecting', error });
    };
    void stayConnected(connect, onLost, signal);
  }

  /** The same object until it changes. */
  get state(): LiveState {
    return this.current;
  }

  /** Returns a function that unsubscribes, as `session` and `channel` do. */
  onState(watcher: (state: LiveState) => void): () => void {
    this.watchers.add(watcher);
    return () => void this.watchers.delete(watcher);
  }

  /** Follows a session's log. The subscription ends after `session.deleted`. */
  session(sessionId: string, listener: SessionListener): () => void {
    let { after = 0 } = listener;
    return this.begin({
      event: 'subscribe',
      data: () => ({ channel: 'session', session_id: sessionId, after }),
      failed: (error) => listener.onError(error),
      received({ event, data }, finish) {
        if (event === 'delta') {
          const { id: _subscription, ...delta } = data;
          listener.onDelta?.(delta);
        } else if (event === 'event') {
          after = data.event.paddock.seq;
          if (data.event.type === 'session.deleted') finish();
          listener.onEvent(data.event);
        }
      },
    });
  }

  /** Follows one of the tenant's lists. */
  channel<Name extends keyof ChannelItems>(channel: Name, listener: ChannelListener<ChannelItems[Name]>): () => void {
    return this.begin({
      event: 'subscribe',
      data: () => ({ channel }),
      failed: (error) => listener.onError(error),
      received({ event, data }) {
        if (event === 'snapshot') listener.onSnapshot(data.items as ChannelItems[Name][], data.truncated);
        else if (event === 'change') listener.onChange(data.item as ChannelItems[Name]);
        else if (event === 'event') listener.onEvent?.(data.event, data.session_id);
      },
    });
  }

  /** Waits for a connection if there is none. The events are accepted once, however often they have to be sent. */
  async send(sessionId: string, events: z.input<typeof InputParams>[]): Promise<InputEvent[]> {
    const data = { session_id: sessionId, events, idempotency_key: newIdempotencyKey() };
    return (await this.request<ReplyOf<Api['sendEvents']>>('send', data)).data;
  }

  /** This is also safe to resend: the server treats a repeat of the same answer as a success. */
  decide(approvalId: string, decision: z.input<typeof ApprovalDecision>): Promise<Approval> {
    return this.request('decide', { approval_id: approvalId, ...decision });
  }

  /** Ends every subscription without calling `onError`, and rejects the requests that have no answer yet. */
  close(): void {
    this.shutDown(null);
  }

  private shutDown(error: PaddockError | null): void {
    if (this.closing.signal.aborted) return;
    this.closing.abort();
    this.connection?.end(closed());
    this.changed({ status: 'closed', error });
  }

  private request<Result>(event: 'send' | 'decide', data: object): Promise<Result> {
    let sends = 0;
    return new Promise((resolve, reject) => {
      this.begin({
        event,
        data() {
          // The frame itself may be what breaks the connection, as one far over the size limit does.
          if (++sends <= MAX_SENDS) return data;
          throw new PaddockError(
            'connection_failed',
            `The connection was lost ${MAX_SENDS} times before this was answered, so it may or may not have taken effect. If it is large, send it over REST.`,
          );
        },
        failed: reject,
        received(frame, finish) {
          if (frame.event !== 'ack') return;
          finish();
          resolve(frame.data.result as Result);
        },
      });
    });
  }

  private begin(entry: PendingFrame): () => void {
    const id = ++this.lastId;
    const state = this.current;
    this.pending.set(id, entry);
    if (state.status === 'open') this.transmit(id, entry);
    if (state.status === 'closed') queueMicrotask(() => this.fail(id, state.error ?? closed()));
    return () => {
      if (this.pending.delete(id) && this.current.status === 'open') this.connection?.send('unsubscribe', { id });
    };
  }

  private transmit(id: FrameId | null, entry: PendingFrame): void {
    try {
      this.connection?.send(entry.event, { ...entry.data(), id });
    } catch (error) {
      if (!(error instanceof PaddockError)) throw error;
      this.fail(id, error);
    }
  }

  private fail(id: FrameId | null, error: PaddockError): void {
    const entry = this.pending.get(id);
    this.pending.delete(id);
    entry?.failed(error);
  }

  private changed(state: LiveState): void {
    this.current = state;
    for (const [id, entry] of [...this.pending]) {
      if (state.status === 'open') this.transmit(id, entry);
      if (state.status !== 'closed') continue;
      if (state.error || entry.event !== 'subscribe') this.fail(id, state.error ?? closed());
      else this.pending.delete(id);
    }
    for (const watcher of [...this.watchers]) watcher(state);
  }

  private received(frame: ServerFrame): void {
    const { id } = frame.data;
    if (frame.event !== 'error') return this.pending.get(id)?.received(frame, () => this.pending.delete(id));
    const error = errorFrom(frame.data.error);
    // Reconnecting waits out a back-off, and then resends whatever the outage cut short.
    if (error.code === 'unavailable') this.connection?.end(error);
    else this.fail(id, error);
  }
}

const closed = (): PaddockError => new PaddockError('closed', 'The live connection was closed.');
