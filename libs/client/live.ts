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
import { Link, type Address, type LiveOptions, type LiveState } from './live-socket.ts';
import { newIdempotencyKey } from './retry.ts';

const MAX_SENDS = 5;

interface SubscriptionListener {
  /** The subscription is over: it was refused, or access ended. A lost connection is no error. */
  onError(error: PaddockError): void;
}

export interface SessionListener extends SubscriptionListener {
  /** The seq of the last event that you have; 0 by default, for the whole log. */
  after?: number;
  /** Each event once, in order, however often the connection is replaced. */
  onEvent(event: SessionEvent): void;
  /** Live text, which can have gaps: see its `offset`. */
  onDelta?(delta: Delta): void;
}

export interface ChannelListener<Item> extends SubscriptionListener {
  /** Replaces all that came before. There is one after each reconnection. */
  onSnapshot(items: Item[], truncated: boolean): void;
  onChange(item: Item): void;
  /** The jobs channel also carries each monitor's events. */
  onEvent?(event: SessionEvent, sessionId: string | undefined): void;
}

/** A subscription, or a request that has no answer yet. Each new connection is sent all of them, oldest first. */
interface PendingFrame {
  event: 'subscribe' | 'send' | 'decide';
  /** Throws to give up. */
  data(): object;
  received(frame: ServerFrame, finish: () => void): void;
  failed(error: PaddockError): void;
}

/** The WebSocket API, on a connection that mends itself. */
export class Live {
  private current: LiveState = { status: 'connecting' };
  private readonly watchers = new Set<(state: LiveState) => void>();
  private readonly pending = new Map<FrameId | null, PendingFrame>();
  private readonly link: Link;
  private lastId = 0;

  constructor(address: Address, options: LiveOptions) {
    this.link = new Link(address, options, {
      changed: (state) => this.changed(state),
      received: (frame) => this.received(frame),
    });
  }

  /** The same object until it changes. */
  get state(): LiveState {
    return this.current;
  }

  /** Returns the function that stops the calls, as do `session` and `channel`. */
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

  /** Safe to send again too: the server takes a repeat of the same answer as a success. */
  decide(approvalId: string, decision: z.input<typeof ApprovalDecision>): Promise<Approval> {
    return this.request('decide', { approval_id: approvalId, ...decision });
  }

  /** Ends every subscription without a word, and rejects the requests that have no answer yet. */
  close(): void {
    this.link.close(null);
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

  private begin(exchange: PendingFrame): () => void {
    const id = ++this.lastId;
    const state = this.current;
    this.pending.set(id, exchange);
    if (state.status === 'open') this.transmit(id, exchange);
    if (state.status === 'closed') queueMicrotask(() => this.fail(id, state.error ?? closed()));
    return () => {
      if (this.pending.delete(id) && this.current.status === 'open') this.link.send('unsubscribe', { id });
    };
  }

  private transmit(id: FrameId | null, exchange: PendingFrame): void {
    try {
      this.link.send(exchange.event, { ...exchange.data(), id });
    } catch (error) {
      if (!(error instanceof PaddockError)) throw error;
      this.fail(id, error);
    }
  }

  private fail(id: FrameId | null, error: PaddockError): void {
    const exchange = this.pending.get(id);
    this.pending.delete(id);
    exchange?.failed(error);
  }

  private changed(state: LiveState): void {
    this.current = state;
    for (const [id, exchange] of [...this.pending]) {
      if (state.status === 'open') this.transmit(id, exchange);
      if (state.status !== 'closed') continue;
      if (state.error || exchange.event !== 'subscribe') this.fail(id, state.error ?? closed());
      else this.pending.delete(id);
    }
    for (const watcher of [...this.watchers]) watcher(state);
  }

  private received(frame: ServerFrame): void {
    const { id } = frame.data;
    if (frame.event !== 'error') return this.pending.get(id)?.received(frame, () => this.pending.delete(id));
    const error = errorFrom(frame.data.error);
    // Starting over backs off, and then repeats whatever the outage cut short.
    if (error.code === 'unavailable') this.link.reconnect(error);
    else this.fail(id, error);
  }
}

const closed = (): PaddockError => new PaddockError('closed', 'The live connection was closed.');
