import { WebSocket } from 'ws';
import { webSocketOptionsFor, textScrubber, type DialRoute, type ProxySecret } from '#egress';
import { messageOf, shorten } from '#protocol';
import type { JobSource } from '#tools';
import { ending, type Source } from './source.ts';

const MAX_FRAME_BYTES = 1024 * 1024;
const HANDSHAKE_MS = 15_000;
const PING_MS = 30_000;

/** @param route The address that was checked. The socket connects to it, even if the name now resolves to another. */
export function socketSource(
  { url, protocols }: Extract<JobSource, { url: string }>,
  route: DialRoute,
  secrets: ProxySecret[],
): Source {
  const scrubber = textScrubber(secrets);
  return (sink, signal) =>
    new Promise((resolve) => {
      if (signal.aborted) return resolve(null);
      const socket = new WebSocket(url, protocols, {
        ...webSocketOptionsFor(route),
        followRedirects: false,
        perMessageDeflate: false,
        maxPayload: MAX_FRAME_BYTES,
        handshakeTimeout: HANDSHAKE_MS,
      });
      let binaryFrames = 0;
      let failure: unknown;
      // A ping makes the kernel notice a server that has vanished.
      const pings = setInterval(() => socket.readyState === WebSocket.OPEN && socket.ping(), PING_MS);
      signal.addEventListener('abort', () => socket.terminate());
      socket.on('open', () => sink.started());
      socket.on('error', (error) => (failure ??= error));
      socket.on('message', (data: Buffer, binary) => {
        if (!binary) return sink.output(`${scrubber.apply(data.toString())}\n`);
        sink.sideOutput(`[binary frame ${++binaryFrames}: ${data.length} bytes]\n`);
      });
      socket.on('close', (code, reason) => {
        clearInterval(pings);
        const counted = binaryFrames > 0 ? ` Binary frames, which make no events: ${binaryFrames}.` : '';
        if (signal.aborted) return resolve(null);
        if (failure)
          return resolve(ending('failed', `The connection failed: ${shorten(messageOf(failure), 200)}.${counted}`));
        const how =
          code === 1006
            ? 'dropped the connection'
            : `closed the connection with code ${code}${reason.length > 0 ? ` (${scrubber.apply(reason.toString())})` : ''}`;
        resolve(ending('closed', `The server ${how}.${counted}`));
      });
    });
}
