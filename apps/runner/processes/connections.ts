import { randomUUID } from 'node:crypto';
import type { Socket } from 'node:net';
import { ChannelSocket, type Channel } from '#sandbox';

/** How many of a session's connections may wait for a worker to take them. */
const MAX_WAITING = 1024;

interface Waiting {
  socket: Socket;
  offeredOn?: Channel;
}

/** The connections that sandboxes make to their proxy, which is on a worker. While no worker is attached, they wait. */
export class ProxyConnections {
  readonly #bySession = new Map<string, Map<string, Waiting>>();

  /** @param routeOf The channel on which to offer a session's connections, and the mode of its latest call. */
  constructor(private readonly routeOf: (sessionId: string) => { channel: Channel; readOnly: boolean } | undefined) {}

  add(sessionId: string, socket: Socket): void {
    const waiting = this.#bySession.get(sessionId) ?? new Map<string, Waiting>();
    socket.on('error', () => socket.destroy());
    if (waiting.size >= MAX_WAITING) return void socket.destroy();
    const id = randomUUID();
    this.#bySession.set(sessionId, waiting.set(id, { socket }));
    socket.once('close', () => this.#take(sessionId, id));
    this.offer(sessionId);
  }

  /** Offers the connections that no open channel has been offered. */
  offer(sessionId: string): void {
    const waiting = this.#bySession.get(sessionId);
    const route = waiting && this.routeOf(sessionId);
    if (!route) return;
    for (const [connectionId, each] of waiting) {
      if (each.offeredOn?.isOpen) continue;
      each.offeredOn = route.channel;
      void route.channel.send({ type: 'connection', connectionId, readOnly: route.readOnly });
    }
  }

  /** Joins a waiting connection to the channel, until either closes. */
  async accept(sessionId: string, connectionId: string, channel: Channel): Promise<void> {
    const socket = this.#take(sessionId, connectionId);
    if (!socket) return;
    const proxy = new ChannelSocket(channel);
    socket.pipe(proxy).pipe(socket);
    socket.once('close', () => proxy.end(() => proxy.destroy()));
    await new Promise((resolve) => proxy.once('close', resolve));
    socket.destroySoon();
  }

  #take(sessionId: string, connectionId: string): Socket | undefined {
    const waiting = this.#bySession.get(sessionId);
    const socket = waiting?.get(connectionId)?.socket;
    waiting?.delete(connectionId);
    if (waiting?.size === 0) this.#bySession.delete(sessionId);
    return socket;
  }
}
