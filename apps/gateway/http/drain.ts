import type { Server } from 'node:http';
import type { Socket } from 'node:net';

const LOOK_EVERY_MS = 100;

/**
 * Returns what to call as the server begins to close. Node would wait for connections that fall idle after that, and for
 * those on which nothing was ever sent, as browsers and proxies keep them. Requests under way get `patienceMs`.
 */
export function prepareDrain(server: Server, patienceMs: number): () => void {
  const sockets = new Set<Socket>();
  server.on('connection', (socket: Socket) => {
    sockets.add(socket);
    socket.once('close', () => sockets.delete(socket));
  });
  return () => {
    const giveUpAt = performance.now() + patienceMs;
    setInterval(() => {
      server.closeIdleConnections();
      for (const socket of sockets) if (socket.bytesRead === 0 || performance.now() > giveUpAt) socket.destroy();
    }, LOOK_EVERY_MS).unref();
  };
}
