import type { Logger } from '#settings';
import type { Notifications } from './messages.ts';

/** Null means that messages may have been missed. */
type Listener<Message> = (message: Message | null) => void;

export interface BusTransport {
  publish(channel: string, text: string): void;
  /** A transport listens on the receiver's channels whenever it reconnects, so this may fail and still take effect later. */
  listen(channel: string): Promise<unknown>;
  unlisten(channel: string): Promise<unknown>;
  close(): Promise<void>;
}

export interface BusReceiver {
  /** The channels to listen on after each connection. */
  channels(): string[];
  message(channel: string, text: string): void;
  reconnected(): void;
  failed(error: unknown): void;
}

interface Channel {
  listeners: Set<Listener<never>>;
  listening: Promise<unknown>;
}

/** Carries notifications and live text between processes. Any message may be lost, so Postgres stays the source of truth. */
export class Bus {
  private readonly channels = new Map<string, Channel>();
  private readonly transport: BusTransport;

  constructor(
    connect: (receiver: BusReceiver) => BusTransport,
    private readonly logger: Logger,
  ) {
    this.transport = connect({
      channels: () => [...this.channels.keys()],
      message: (name, text) => this.deliver(name, JSON.parse(text) as never),
      reconnected: () => [...this.channels.keys()].forEach((name) => this.deliver(name, null)),
      failed: (err) => logger.warn({ err }, 'The bus is unreachable; readers fall back on timed reads'),
    });
  }

  publish<Topic extends keyof Notifications>(topic: Topic, id: string, message: Notifications[Topic]): void {
    this.transport.publish(`${topic}:${id}`, JSON.stringify(message));
  }

  /** Resolves once the subscription is active, or once the first attempt has failed. It never rejects. */
  subscribe<Topic extends keyof Notifications>(
    topic: Topic,
    id: string,
    listener: Listener<Notifications[Topic]>,
    until: AbortSignal,
  ): Promise<unknown> {
    if (until.aborted) return Promise.resolve();
    const name = `${topic}:${id}`;
    const channel = this.channels.get(name) ?? {
      listeners: new Set(),
      listening: this.transport.listen(name).catch(() => undefined),
    };
    this.channels.set(name, channel);
    channel.listeners.add(listener);
    const leave = (): void => {
      channel.listeners.delete(listener);
      if (channel.listeners.size > 0) return;
      this.channels.delete(name);
      this.transport.unlisten(name).catch(() => undefined);
    };
    until.addEventListener('abort', leave, { once: true });
    return channel.listening;
  }

  private deliver(name: string, message: null): void {
    for (const listener of this.channels.get(name)?.listeners ?? []) {
      try {
        listener(message);
      } catch (err) {
        this.logger.error({ err }, 'A listener on the bus failed');
      }
    }
  }

  close(): Promise<void> {
    return this.transport.close();
  }
}
