import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { head } from '#protocol';
import type { BusReceiver, BusTransport } from './bus.ts';

/** A NOTIFY payload must be under 8,000 bytes, and a UTF-16 unit takes at most three. */
const PIECE_UNITS = 2600;
const MAX_UNSENT_PIECES = 10_000;
const RECONNECT_MS = 250;

/**
 * LISTEN and NOTIFY on one connection. A payload is `COUNTER MARK TEXT`: the counter stops Postgres from merging equal
 * payloads, and the mark `+` says that the next payload continues the message. All pieces of a message are sent in one
 * transaction, so no other sender's pieces come between them.
 */
export class PostgresTransport implements BusTransport {
  private readonly running: Promise<void>;
  private client: pg.Client | undefined;
  private ready: Promise<unknown> = Promise.resolve();
  private unsent: { channel: string; payload: string }[] = [];
  private sending: Promise<void> | undefined;
  private closed = false;

  constructor(
    private readonly url: string,
    private readonly receiver: BusReceiver,
  ) {
    this.running = this.stayConnected();
  }

  private async stayConnected(): Promise<void> {
    let reported = false;
    while (!this.closed) {
      const client = new pg.Client({
        connectionString: this.url,
        application_name: 'paddock-bus',
        keepAlive: true,
        pipeline: true,
        connectionTimeoutMillis: 5000,
      });
      const ended = new Promise<void>((resolve) => client.on('error', () => resolve()).on('end', resolve));
      this.client = client;
      this.ready = this.prepare(client);
      try {
        await this.ready;
        reported = false;
        this.receiver.reconnected();
        await ended;
      } catch (error) {
        if (!reported && !this.closed) this.receiver.failed(error);
        reported = true;
      }
      await client.end().catch(() => undefined);
      if (!this.closed) await sleep(RECONNECT_MS);
    }
  }

  private async prepare(client: pg.Client): Promise<void> {
    let partial = '';
    client.on('notification', ({ channel, payload = '' }) => {
      const [prefix = '', mark] = /^\d+([+.])/.exec(payload) ?? [];
      partial += payload.slice(prefix.length);
      if (mark === '+') return;
      const text = partial;
      partial = '';
      if (mark) this.receiver.message(channel, text);
    });
    await client.connect();
    const listens = this.receiver.channels().map((channel) => `LISTEN ${pg.escapeIdentifier(channel)}`);
    await client.query(['SET synchronous_commit = off', ...listens].join(';'));
  }

  private async run(query: pg.QueryConfig): Promise<void> {
    await this.ready;
    await this.client?.query(query);
  }

  listen(channel: string): Promise<void> {
    return this.run({ text: `LISTEN ${pg.escapeIdentifier(channel)}` });
  }

  unlisten(channel: string): Promise<void> {
    return this.run({ text: `UNLISTEN ${pg.escapeIdentifier(channel)}` });
  }

  publish(channel: string, text: string): void {
    if (this.unsent.length > MAX_UNSENT_PIECES) return;
    for (let rest = text; rest;) {
      const piece = head(rest, PIECE_UNITS);
      rest = rest.slice(piece.length);
      this.unsent.push({ channel, payload: `${this.unsent.length}${rest ? '+' : '.'}${piece}` });
    }
    this.sending ??= this.send();
  }

  private async send(): Promise<void> {
    // The notifications of one commit then share a statement.
    await Promise.resolve();
    while (this.unsent.length > 0) {
      const batch = this.unsent;
      this.unsent = [];
      await this.run({
        name: 'notify',
        text: 'SELECT count(pg_notify(channel, payload)) FROM unnest($1::text[], $2::text[]) AS batch (channel, payload)',
        values: [batch.map(({ channel }) => channel), batch.map(({ payload }) => payload)],
      }).catch(() => undefined);
    }
    this.sending = undefined;
  }

  async close(): Promise<void> {
    this.closed = true;
    await this.sending;
    await this.ready.catch(() => undefined);
    await this.client?.end().catch(() => undefined);
    await this.running;
  }
}
