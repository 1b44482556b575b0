import { Inject } from '@nestjs/common';
import { SubscribeMessage, WebSocketGateway, type OnGatewayConnection } from '@nestjs/websockets';
import type { WebSocket } from 'ws';
import { z } from 'zod';
import { CLIENT_FRAMES, FrameId, newId, validate, type ClientFrames, type ServerFrame } from '#protocol';
import { LOGGER, SETTINGS, type Logger, type Settings } from '#settings';
import { Store, type Caller } from '#store';
import { Authenticator, authorize, signedIn } from '../auth/authenticator.ts';
import { Decisions } from '../approvals/decide.ts';
import { commitOnce } from '../http/call.ts';
import { refusalFor } from '../http/errors.ts';
import { Inputs } from '../sessions/inputs.ts';
import { LinkedContent } from '../sessions/linked-content.ts';
import { Channels } from './channels.ts';
import { Connection } from './client-socket.ts';
import { SessionFeed } from '../streams/session-feed.ts';
import { UNREADABLE, type Unreadable, type Upgrade } from './socket.adapter.ts';
import { Watchers } from '../streams/open-streams.ts';
import { jobFrames } from '../jobs/job-frames.ts';

const WithId = z.object({ id: FrameId });

type Subscribe = z.output<ClientFrames['subscribe']>;

@WebSocketGateway({ path: '/v1/ws' })
export class SocketGateway implements OnGatewayConnection {
  private readonly connections = new WeakMap<WebSocket, Promise<Connection>>();

  constructor(
    private readonly store: Store,
    private readonly authenticator: Authenticator,
    private readonly watchers: Watchers,
    private readonly channels: Channels,
    private readonly inputs: Inputs,
    private readonly linked: LinkedContent,
    private readonly decisions: Decisions,
    @Inject(SETTINGS) readonly settings: Settings,
    @Inject(LOGGER) readonly logger: Logger,
  ) {}

  handleConnection(socket: WebSocket, { caller }: Upgrade): void {
    if (!caller) return socket.terminate();
    const closed = new AbortController();
    socket.once('close', () => closed.abort());
    const watching = this.watchers.admit(caller, closed.signal);
    this.connections.set(
      socket,
      watching.then((watcher) => new Connection(socket, caller, watcher, this.settings.PADDOCK_MAX_SUBSCRIPTIONS)),
    );
  }

  @SubscribeMessage('subscribe')
  subscribe(socket: WebSocket, data: unknown): Promise<void> {
    return this.answer(socket, data, async (connection, ack) => {
      const request = validate(CLIENT_FRAMES.subscribe, data, 'data');
      const subscription = connection.subscribe(request.id);
      const frames = await this.open(connection.caller, request, subscription.signal).catch((error: unknown) => {
        subscription.abort();
        throw error;
      });
      await ack({});
      void this.pump(connection, request.id, frames, subscription);
    });
  }

  @SubscribeMessage('unsubscribe')
  unsubscribe(socket: WebSocket, data: unknown): Promise<void> {
    return this.answer(socket, data, (connection, ack) => {
      connection.unsubscribe(validate(CLIENT_FRAMES.unsubscribe, data, 'data').id);
      return ack({});
    });
  }

  @SubscribeMessage('send')
  send(socket: WebSocket, data: unknown): Promise<void> {
    return this.answer(socket, data, async (connection, ack) => {
      const caller = authorize(await this.current(connection), 'approver');
      const { session_id, events, idempotency_key: key } = validate(CLIENT_FRAMES.send, data, 'data');
      const once = { key, request: () => ['send', session_id, events] };
      await this.linked.fetch(caller, events, 'events');
      await ack(await commitOnce(this.store, caller, once, (tx) => this.inputs.send(tx, caller, session_id, events)));
    });
  }

  @SubscribeMessage('decide')
  decide(socket: WebSocket, data: unknown): Promise<void> {
    return this.answer(socket, data, async (connection, ack) => {
      const caller = authorize(await this.current(connection), 'approver');
      const { approval_id, ...decision } = validate(CLIENT_FRAMES.decide, data, 'data');
      await ack(
        await this.decisions.decide(caller, approval_id, decision, (work) => this.store.tenant(caller.tenantId, work)),
      );
    });
  }

  @SubscribeMessage('ping')
  ping(socket: WebSocket, data: unknown): Promise<void> {
    return this.answer(socket, data, (_connection, ack) => {
      validate(CLIENT_FRAMES.ping, data, 'data');
      return ack({});
    });
  }

  @SubscribeMessage(UNREADABLE)
  unreadable(socket: WebSocket, { data, refusal }: Unreadable): Promise<void> {
    return this.answer(socket, data, () => Promise.reject(refusal));
  }

  /** A frame that changes something is checked against the caller's access as it is now, like a request. */
  private async current({ caller }: Connection): Promise<Caller> {
    const current = signedIn(await this.store.callers.current(caller), 'Access has ended.');
    await this.authenticator.requests.charge(current);
    return current;
  }

  private async answer(
    socket: WebSocket,
    data: unknown,
    work: (connection: Connection, ack: (result: unknown) => Promise<void>) => Promise<void>,
  ): Promise<void> {
    const connection = await this.connections.get(socket);
    if (!connection) return;
    const id = WithId.safeParse(data).data?.id ?? null;
    try {
      await work(connection, (result) => connection.send({ event: 'ack', data: { id: id ?? '', result } }));
    } catch (error) {
      await connection.send(this.failure(connection, id, error));
    }
  }

  private failure({ caller }: Connection, id: FrameId | null, error: unknown): ServerFrame {
    const reporting = { settings: this.settings, logger: this.logger.child({ tenantId: caller.tenantId }) };
    return { event: 'error', data: { id, error: refusalFor(error, reporting, newId('req')).toJSON() } };
  }

  /** Throws a refusal before anything is acknowledged. */
  private async open(
    { tenantId }: Caller,
    request: Subscribe,
    signal: AbortSignal,
  ): Promise<AsyncGenerator<ServerFrame[]>> {
    const { id } = request;
    if (request.channel === 'session') {
      const feed = await SessionFeed.open(
        this.store,
        { tenantId, sessionId: request.session_id },
        { after: request.after, deltas: true, signal },
      );
      return (async function* (): AsyncGenerator<ServerFrame[]> {
        for await (const items of feed.batches()) {
          yield items.map((item) =>
            'event' in item
              ? { event: 'event', data: { id, ...item } }
              : { event: 'delta', data: { id, ...item.delta } },
          );
        }
      })();
    }
    if (request.channel === 'jobs')
      return jobFrames(this.store, tenantId, id, await this.channels.follow('jobs', tenantId, signal));
    const feed = await this.channels.follow(request.channel, tenantId, signal);
    return (async function* (): AsyncGenerator<ServerFrame[]> {
      yield [{ event: 'snapshot', data: { id, ...feed.snapshot } }];
      for await (const item of feed.changes()) yield [{ event: 'change', data: { id, item } }];
    })();
  }

  private async pump(
    connection: Connection,
    id: FrameId,
    frames: AsyncGenerator<ServerFrame[]>,
    subscription: AbortController,
  ): Promise<void> {
    try {
      for await (const batch of frames) {
        if (subscription.signal.aborted) break;
        await connection.send(...batch);
      }
    } catch (error) {
      await connection.send(this.failure(connection, id, error));
    } finally {
      subscription.abort();
    }
  }
}
