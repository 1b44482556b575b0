// Relays a WebSocket to a host that may have been sent a secret. Frames may be compressed or split, so the proxy decodes whole
// messages, and scrubs those from the host.
import type { IncomingMessage } from 'node:http';
import type { Duplex } from 'node:stream';
import { WebSocket, WebSocketServer } from 'ws';
import { endToEnd, without } from './messages.ts';
import type { Replacer } from '../secrets/replacer.ts';

const OPTIONS = { perMessageDeflate: false, maxPayload: 16 * 1024 * 1024 };
/** These codes report how a connection ended, and cannot be sent. */
const NO_CODE = 1005;
const DROPPED = 1006;
const MAX_REASON_BYTES = 123;

function pass(from: WebSocket, to: WebSocket, change: (bytes: Buffer) => Buffer): void {
  from.on('error', () => to.terminate());
  from.on('message', (data: Buffer, binary) => {
    from.pause();
    to.send(change(data), { binary }, () => from.resume());
  });
  from.on('ping', () => to.ping());
  from.on('close', (code, given) => {
    const reason = change(given);
    if (code === DROPPED) to.terminate();
    else if (code === NO_CODE) to.close();
    else to.close(code, reason.length > MAX_REASON_BYTES ? '' : reason);
  });
}

/** `url` is used only for the handshake. `server` is connected already, with TLS if that is needed. */
export function relayWebSocket(
  request: IncomingMessage,
  url: URL,
  client: Duplex,
  server: Duplex,
  scrubber: Replacer,
): void {
  const protocols = request.headers['sec-websocket-protocol']?.split(/\s*,\s*/) ?? [];
  const headers = { ...Object.fromEntries(without(endToEnd(request), /^sec-websocket-/i)), Host: url.host };
  const toServer = new WebSocket(url, protocols, { ...OPTIONS, headers, createConnection: () => server });
  toServer.on('error', () => client.end());
  toServer.on('unexpected-response', (_request, { statusCode, statusMessage }) => {
    const status = scrubber.apply(`HTTP/1.1 ${statusCode} ${statusMessage}`);
    client.end(`${status}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n`, 'latin1', () => client.destroy());
  });
  toServer.on('open', () => {
    const acceptor = new WebSocketServer({
      ...OPTIONS,
      noServer: true,
      handleProtocols: () => toServer.protocol || false,
    });
    acceptor.handleUpgrade(request, client, Buffer.alloc(0), (socket) => {
      pass(socket, toServer, (bytes) => bytes);
      pass(toServer, socket, (bytes) => scrubber.bytes(bytes));
    });
  });
}
