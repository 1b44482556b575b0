import type { Server } from 'node:http';
import type { Socket } from 'node:net';

const CHECK_EVERY_MS = 100;

/**
 * Returns what to call as the server begins to close. Node would wait for connections that fall idle after that, and for
 * those on which nothing was ever sent, as browsers and proxies keep them. Requests under way get `graceMs`.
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
