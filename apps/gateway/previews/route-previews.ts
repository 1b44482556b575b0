// A request whose Host names a preview goes to the app whatever its path, so no route of Paddock's is on that origin.
import { ServerResponse, type IncomingMessage, type Server } from 'node:http';
import type { Socket } from 'node:net';
import type { FastifyReply, FastifyRequest } from 'fastify';
import { labelOf } from './addresses.ts';
import { hasBody } from './forward.ts';
import { sendPage, upgradeWithBody } from './pages.ts';
import type { PreviewProxy } from './preview-proxy.ts';

const PROBE_AFTER_MS = 60_000;

const labelIn = ({ headers }: IncomingMessage, { settings }: PreviewProxy): string | undefined =>
  labelOf(headers.host, settings.PADDOCK_PREVIEW_DOMAIN);

/** Returns false, and does nothing, unless the request is for a preview. */
export function takePreviewRequest(request: FastifyRequest, reply: FastifyReply, proxy: PreviewProxy): boolean {
  const label = labelIn(request.raw, proxy);
  if (!label) return false;
  reply.hijack();
  void proxy.serve(label, request.ip, { request: request.raw, response: reply.raw });
  return true;
}

/** Call it once the server has its other listeners for upgrades. */
export function routePreviewUpgrades(server: Server, proxy: PreviewProxy): void {
  const others = server.listeners('upgrade');
  server.removeAllListeners('upgrade').on('upgrade', (request: IncomingMessage, socket: Socket, head: Buffer) => {
    const label = labelIn(request, proxy);
    if (!label) return others.forEach((listener) => listener.call(server, request, socket, head));
    socket.on('error', () => socket.destroy());
    socket.setKeepAlive(true, PROBE_AFTER_MS).unshift(head);
    const response = responseOn(socket, request);
    // Node does not parse the body of an upgrade.
    if (hasBody(request)) return sendPage(response, upgradeWithBody());
    const upgrading = request.headers.upgrade?.toLowerCase() === 'websocket' ? socket : undefined;
    void proxy.serve(label, socket.remoteAddress ?? '', { request, response, upgrading });
  });
}

/** Node makes no response for an upgrade, and one is needed unless the app agrees to it. */
function responseOn(socket: Socket, request: IncomingMessage): ServerResponse {
  const response = new ServerResponse(request);
  response.shouldKeepAlive = false;
  response.assignSocket(socket);
  response.once('finish', () => socket.destroySoon());
  socket.on('drain', () => response.emit('drain'));
  return response;
}
