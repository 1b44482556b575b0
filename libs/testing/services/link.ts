import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import { WebSocket, WebSocketServer } from 'ws';
import { Link, SOCKET_OPTIONS, type Channel } from '#sandbox';

/** A link over loopback, whose other side gives each new channel to `accept`. */
export async function linkTo(accept: (channel: Channel) => unknown): Promise<Link> {
  const server = new WebSocketServer({ host: '127.0.0.1', port: 0, ...SOCKET_OPTIONS });
  await once(server, 'listening');
  server.once('connection', (socket) => void new Link(socket, accept).closed.then(() => server.close()));
  const socket = new WebSocket(`ws://127.0.0.1:${(server.address() as AddressInfo).port}`, SOCKET_OPTIONS);
  await once(socket, 'open');
  return new Link(socket);
}
