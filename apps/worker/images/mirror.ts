import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { Duplex } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { PullError, type Registry } from './registry.ts';

const CONTENT = /^\/v2\/image\/((?:manifests|blobs)\/sha256:[0-9a-f]{64})$/;
const MAX_CONNECTIONS = 32;

/** All that a pulling sandbox can reach: a registry with one repository, `image`, which it can only read, and by digest. */
export class Mirror {
  /** Why the last request failed, in better words than the client will find. */
  problem: string | undefined;
  readonly #sockets = new Set<Duplex>();
  readonly #http = createServer((request, response) => {
    this.#serve(request, response).catch((error: unknown) => {
      if (error instanceof PullError) this.problem = error.message;
      if (response.headersSent) response.destroy();
      else response.writeHead(502).end();
    });
  });

  constructor(private readonly registry: Registry) {}

  readonly accept = (socket: Duplex): void => {
    if (this.#sockets.size >= MAX_CONNECTIONS) return void socket.destroy();
    this.#sockets.add(socket.once('close', () => this.#sockets.delete(socket)));
    this.#http.emit('connection', socket);
    socket.resume();
  };

  close(): void {
    for (const socket of this.#sockets) socket.destroy();
  }

  async #serve({ method, url = '' }: IncomingMessage, response: ServerResponse): Promise<void> {
    const path = method === 'GET' ? CONTENT.exec(url)?.[1] : undefined;
    if (path === undefined) return void response.writeHead(url === '/v2/' ? 200 : 404).end();
    const { headers, body } = await this.registry.get(path);
    response.writeHead(200, { 'content-type': headers.get('content-type') ?? 'application/octet-stream' });
    await pipeline(body ?? [], response);
  }
}
