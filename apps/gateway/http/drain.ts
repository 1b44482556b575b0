import type { Server } from 'node:http';
import type { Socket } from 'node:net';

const CHECK_EVERY_MS = 100;

/**
 * Returns a function to call when the server begins to close. Node would otherwise wait for connections that become
 * idle later, and for the unused ones that browsers and proxies keep open. Requests in progress get `graceMs`.
 */
export function prepareDrain(server: Server, graceMs: number): () => void {
  const sockets = new Set<Socket>();
  server.on('connection', (socket: Socket) => {
    sockets.add(socket);
    socket.once('close', () => sockets.delete(socket));
  });
  return () => {
    const giveUpAt = performance.now() + graceMs;
    setInterval(() => {
      server.closeIdleConnections();
      for (const socket of sockets) if (socket.bytesRead === 0 || performance.now() > giveUpAt) socket.destroy();
    }, CHECK_EVERY_MS).unref();
  };
}
