import { once } from 'node:events';
import { Inject, type OnModuleDestroy } from '@nestjs/common';
import { WebSocketGateway, type OnGatewayConnection } from '@nestjs/websockets';
import type { WebSocket } from 'ws';
import { invalidRequest, newId, OpenTerminal, TERMINAL_SOCKET_PATH, validate, withDeadline } from '#protocol';
import { closeTerminal, openTerminal } from '#sessions';
import type { Caller } from '#store';
import { authorize } from '../auth/authenticator.ts';
import { toApiError } from '../http/errors.ts';
import { Service } from '../http/service.ts';
import { GatewayLinks } from '../runners/links.ts';
import type { UpgradeRequest } from '../socket/socket.adapter.ts';
import { StreamRegistry } from '../streams/stream-registry.ts';
import { Terminal } from './terminal.ts';
import { readTerminalFrame, sendTerminalFrame } from './frames.ts';

const FIRST_FRAME_MS = 10_000;
const PING_MS = 20_000;
const CLOSE_GRACE_MS = 5000;

/** Takes one socket for each terminal. A refusal is sent as a frame, since a browser cannot read a refused upgrade. */
@WebSocketGateway({ path: TERMINAL_SOCKET_PATH })
export class TerminalGateway extends Service implements OnGatewayConnection, OnModuleDestroy {
  @Inject(StreamRegistry) private readonly streams!: StreamRegistry;
  @Inject(GatewayLinks) private readonly links!: GatewayLinks;
  private readonly served = new Set<Promise<void>>();

  handleConnection(socket: WebSocket, { caller }: UpgradeRequest): void {
    if (!caller) return socket.terminate();
    const pings = setInterval(() => socket.ping(), PING_MS);
    const served = this.serve(socket, caller)
      .catch((cause: unknown) => {
        const error = toApiError(cause, this, newId('req')).toJSON();
        sendTerminalFrame(socket, { event: 'error', data: { error } });
      })
      .finally(() => {
        clearInterval(pings);
        this.served.delete(served);
        socket.close();
        setTimeout(() => socket.terminate(), CLOSE_GRACE_MS).unref();
      });
    this.served.add(served);
  }

  /** Waits until the end of each terminal is recorded. */
  async onModuleDestroy(): Promise<void> {
    this.streams.onModuleDestroy();
    await Promise.all(this.served);
  }

  private async serve(socket: WebSocket, caller: Caller): Promise<void> {
    const { store, settings, logger, links } = this;
    const gone = new AbortController();
    socket.once('close', () => gone.abort());
    const first = once(socket, 'message', { signal: withDeadline(gone.signal, FIRST_FRAME_MS) }).catch(() => []);
    const { signal } = await this.streams.register(caller, gone.signal);
    const [bytes] = (await Promise.race([first, once(signal, 'abort').then(() => [])])) as [Buffer?];
    if (signal.aborted) return;
    if (!bytes) throw invalidRequest('The first frame must be "open", and must be sent at once.');
    const { tenantId, actor } = authorize(caller, 'developer');
    const { session_id: sessionId, ...size } = validate(OpenTerminal, readTerminalFrame(bytes), 'frame').data;

    const opened = await store.tenant(tenantId, (tx) => openTerminal(tx, sessionId, actor, settings));
    const end = await new Terminal(socket, caller, opened, { store, settings, logger, links }).run(size, signal);
    // If this fails, a worker records the terminal as lost.
    await store
      .tenant(tenantId, (tx) => closeTerminal(tx, opened, end))
      .catch((err: unknown) => logger.warn({ err, tenantId, sessionId }, "A terminal's end could not be recorded"));
    sendTerminalFrame(socket, { event: 'closed', data: end });
  }
}
