import { Redis } from 'ioredis';
import type { BusReceiver, BusTransport } from './bus.ts';

export const reconnectDelay = (attempt: number): number => Math.min(attempt * 100, 1000);

export class RedisTransport implements BusTransport {
  private readonly sender: Redis;
  private readonly listener: Redis;

  constructor(url: string, receiver: BusReceiver) {
    // A command waits for one reconnection at most, so that stale notifications do not pile up during an outage.
    const options = {
      retryStrategy: reconnectDelay,
      maxRetriesPerRequest: 0,
      commandTimeout: 2000,
      autoResubscribe: false,
    };
    let reported = false;
    this.sender = new Redis(url, options).on('error', () => undefined);
    this.listener = new Redis(url, options)
      .on('message', (channel: string, text: string) => receiver.message(channel, text))
      .on('error', (error) => {
        if (!reported) receiver.failed(error);
        reported = true;
      })
      .on('ready', () => {
        reported = false;
        const channels = receiver.channels();
        if (channels.length === 0) return;
        this.listener.subscribe(...channels).then(
          () => receiver.reconnected(),
          (error: unknown) => receiver.failed(error),
        );
      });
  }

  publish(channel: string, text: string): void {
    this.sender.publish(channel, text).catch(() => undefined);
  }

  listen(channel: string): Promise<unknown> {
    return this.listener.subscribe(channel);
  }

  unlisten(channel: string): Promise<unknown> {
    return this.listener.unsubscribe(channel);
  }

  async close(): Promise<void> {
    this.listener.disconnect();
    if (this.sender.status === 'ready') await this.sender.quit().catch(() => undefined);
    this.sender.disconnect();
  }
}
