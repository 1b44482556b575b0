import { Controller } from '@nestjs/common';
import { QueryInt, read, ApiError } from '#protocol';
import { Store } from '#store';
import { ConnectionLimit } from '../limits/connection-limit.ts';
import type { Call } from '../http/call.ts';
import { Serves } from '../http/route.ts';
import { SessionFeed } from './session-feed.ts';
import { frame, SseWriter } from './sse.ts';
import { Watchers } from './open-streams.ts';

const PING_MS = 15_000;

function cursorOf(call: Call<'streamEvents'>): { after: number | 'now'; cursorName?: string } {
  const header = call.header('last-event-id');
  if (!header) return { after: call.query.after ?? 'now' };
  const seq = read(QueryInt(0), header, 'Last-Event-ID');
  if (!seq.ok)
    throw new ApiError(
      'invalid_cursor',
      "Last-Event-ID: must be the id line of a frame of this stream, which is its event's paddock.seq.",
    );
  return { after: seq.value, cursorName: 'Last-Event-ID' };
}

@Controller()
export class StreamController {
  constructor(
    private readonly store: Store,
    private readonly watchers: Watchers,
    private readonly connections: ConnectionLimit,
  ) {}

  @Serves('streamEvents')
  async stream(call: Call<'streamEvents'>) {
    const { caller, query, reply } = call;
    const cursor = cursorOf(call);
    const deltas = query.event_deltas ?? [];
    await this.connections.hold(caller, reply.raw);
    const { signal, deliver } = await this.watchers.admit(caller, call.signal);
    const feed = await SessionFeed.open(
      this.store,
      { tenantId: caller.tenantId, sessionId: call.params.id },
      { ...cursor, deltas: deltas.length > 0, signal },
    );

    const response = reply.hijack().raw;
    response.writeHead(200, {
      'content-type': 'text/event-stream; charset=utf-8',
      'cache-control': 'no-cache, no-transform',
      'x-accel-buffering': 'no',
      'request-id': call.request.id,
    });
    // The id lets a client that has seen no event yet resume from where it began.
    response.write(frame({ type: 'ping' }, feed.position));
    const pings = setInterval(() => response.writableLength === 0 && response.write(frame({ type: 'ping' })), PING_MS);
    const writer = new SseWriter({ extensions: query.extensions, deltas });
    try {
      for await (const items of feed.batches()) {
        const text = items.map((item) => writer.write(item)).join('');
        if (text) await deliver(text.length, (done) => response.write(text, done));
      }
    } finally {
      clearInterval(pings);
      if (response.writableLength > 0) response.destroy();
      // An idle connection would hold up a gateway that is stopping. The header `connection: close` is no way to end it:
      // with that, Node's fetch takes a stream that broke for one that ended.
      else response.end(() => signal.reason === 'restarting' && call.request.socket.destroy());
    }
  }
}
