import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { WebSocket } from 'ws';
import type { ServerFrame, SessionEvent } from '#protocol';
import { eventually, type Http } from '#testing';

type Data<Event> = Extract<ServerFrame, { event: Event }>['data'];

function connect({ url, key }: Http, query: string): WebSocket {
  return new WebSocket(`${url.replace('http', 'ws')}/v1/ws${query}`, { headers: key ? { 'x-api-key': key } : {} });
}

/** A plain WebSocket that keeps every frame. It validates nothing that it sends. */
export class TestSocket {
  readonly frames: ServerFrame[] = [];
  /** Resolves to the close code. */
  readonly closed: Promise<number>;
  private requests = 0;

  private constructor(readonly raw: WebSocket) {
    raw.on('message', (bytes: Buffer) => this.frames.push(JSON.parse(bytes.toString()) as ServerFrame));
    this.closed = new Promise((resolve) => raw.on('close', resolve).on('error', () => undefined));
  }

  static async open(http: Http, query = ''): Promise<TestSocket> {
    const socket = new TestSocket(connect(http, query));
    await once(socket.raw, 'open');
    return socket;
  }

  static refusal(http: Http, query = ''): Promise<{ status: number | undefined; body: unknown }> {
    return new Promise((resolve, reject) => {
      connect(http, query)
        .on('open', () => reject(new Error('The upgrade was not refused')))
        .on('error', reject)
        .on('unexpected-response', (_request, response) =>
          resolve(text(response).then((body) => ({ status: response.statusCode, body: JSON.parse(body) as unknown }))),
        );
    });
  }

  /** Sends these bytes, and resolves to the next ack or error. */
  async exchange(frame: string | Buffer, binary = false): Promise<ServerFrame | undefined> {
    const from = this.frames.length;
    const answer = () => this.frames.slice(from).find(({ event }) => event === 'ack' || event === 'error');
    this.raw.send(frame, { binary });
    while (answer() === undefined && this.raw.readyState === WebSocket.OPEN)
      await Promise.race([once(this.raw, 'message'), this.closed]);
    return answer();
  }

  request(event: string, data: object): Promise<ServerFrame | undefined> {
    return this.exchange(JSON.stringify({ event, data: { id: ++this.requests, ...data } }));
  }

  /** The data of the frames of one kind that a subscription has received so far. */
  all<Event extends ServerFrame['event']>(event: Event, id: string): Data<Event>[] {
    const frames = this.frames.filter((frame) => frame.event === event && frame.data.id === id);
    return frames.map(({ data }) => data as Data<Event>);
  }

  async first<Event extends ServerFrame['event']>(
    event: Event,
    id: string,
    matches: (data: Data<Event>) => boolean = () => true,
  ): Promise<Data<Event> | undefined> {
    await eventually(() => this.all(event, id).some(matches));
    return this.all(event, id).find(matches);
  }

  events(id: string): SessionEvent[] {
    return this.all('event', id).map(({ event }) => event);
  }
}
