import type { IncomingMessage } from 'node:http';
import WebSocket from 'ws';
import { PaddockError, SocketConnection, stayConnected } from '#client';
import {
  DEVICE_REPLACED,
  DEVICE_REVOKED,
  DEVICE_SOCKET_PATH,
  ErrorReply,
  head,
  isUnknownFrame,
  messageOf,
  ToDevice,
  type DeviceReport,
} from '#protocol';
import { UsageError } from '../../common/usage-error.ts';
import { styled } from '../../terminal/output.ts';
import { oneLine } from '../../terminal/visible.ts';
import type { CallRunner } from './calls.ts';
import type { Enrolment } from './home.ts';
import type { OwnerTerminal } from './owner-terminal.ts';

const HANDSHAKE_MS = 30_000;
const CLOSE_MS = 2000;
const MAX_FRAME_BYTES = 32 * 1024 * 1024;
const MAX_REFUSAL_CHARS = 4096;
const UNREADABLE = 'The gateway sent a frame that this version of Paddock cannot read.';

interface DeviceDaemon {
  enrolment: Enrolment;
  report: DeviceReport;
  calls: CallRunner;
  terminal: OwnerTerminal;
  /** Its reason goes into the answers of the calls that are still open. */
  stop: AbortSignal;
}

/** @param final Whether connecting again cannot help. */
const disconnected = (reason: string, final = false): PaddockError =>
  new PaddockError(final ? 'unauthenticated' : 'connection_failed', reason);

/** Keeps the device connected, trying its gateways in turn, until it is stopped, revoked or replaced. */
export function serveCalls(daemon: DeviceDaemon): Promise<void> {
  const { urls } = daemon.enrolment;
  let attempts = 0;
  let url = '';
  let lastReason = '';
  const onLost = ({ code, message }: PaddockError, failures: number): void => {
    const reason = oneLine(head(message, 300));
    if (code === 'unauthenticated') throw new UsageError(reason);
    if (failures === 0) daemon.terminal.log(styled('yellow', `${url}: ${reason} Trying until it is back.`));
    else if (url === urls[0] && reason !== lastReason) daemon.terminal.log(styled('dim', reason));
    if (url === urls[0]) lastReason = reason;
  };
  return stayConnected(() => connect((url = urls[attempts++ % urls.length] ?? ''), daemon), onLost, daemon.stop);
}

function connect(url: string, { enrolment, report, calls, terminal, stop }: DeviceDaemon): SocketConnection {
  const socket = new WebSocket(url.replace(/^http/, 'ws') + DEVICE_SOCKET_PATH, {
    headers: { authorization: `Bearer ${enrolment.credential}` },
    maxPayload: MAX_FRAME_BYTES,
  });

  let silence: NodeJS.Timeout | undefined;
  const expectWithin = (ms: number): void => {
    clearTimeout(silence);
    silence = setTimeout(() => connection.end(disconnected('The gateway has fallen silent.')), ms);
  };
  const leave = (): void => {
    calls.abandon(String(stop.reason));
    expectWithin(CLOSE_MS);
    socket.close(1001);
  };

  const connection: SocketConnection = new SocketConnection(socket, {
    onOpen: () => connection.send('hello', report),
    onFrame(frame) {
      if (stop.aborted || isUnknownFrame(frame)) return;
      const parsed = ToDevice.safeParse(frame);
      if (!parsed.success) return connection.end(disconnected(UNREADABLE));
      const { event, data } = parsed.data;
      if (event === 'cancel') return calls.cancel(data.id);
      if (event === 'call')
        return void calls.run(data, (answer) => connection.send('answer', { ...answer, id: data.id }));
      connection.healthy = true;
      expectWithin(data.silence_seconds * 1000);
      const serving = data.shared ? 'everyone in its tenant' : 'its owner';
      terminal.log(styled('green', 'Connected'), ` to ${url} as ${oneLine(enrolment.name)}, serving ${serving}.`);
    },
    closeError: (code, reason) =>
      disconnected(reason || 'The connection was lost.', code === DEVICE_REVOKED || code === DEVICE_REPLACED),
    onEnd() {
      stop.removeEventListener('abort', leave);
      clearTimeout(silence);
      // The answers of open calls can no longer be delivered, and the server has told the agent so.
      calls.abandon('the connection was lost');
    },
  });
  expectWithin(HANDSHAKE_MS);
  stop.addEventListener('abort', leave);
  socket.on('ping', () => silence?.refresh());
  socket.on('error', (error) => connection.end(disconnected(`${messageOf(error)}.`)));
  socket.once(
    'unexpected-response',
    (_request, response) => void readRefusal(response).then((error) => connection.end(error)),
  );
  return connection;
}

async function readRefusal(response: IncomingMessage): Promise<PaddockError> {
  let body = '';
  try {
    for await (const text of response.setEncoding('utf8') as AsyncIterable<string>)
      if ((body += text).length > MAX_REFUSAL_CHARS) break;
    const { message, details } = ErrorReply.parse(JSON.parse(body)).error;
    return disconnected(message, details.error_code === 'unauthenticated');
  } catch {
    // Only an error from Paddock itself stops the device. A proxy's page does not, whatever its status.
    return disconnected(`The server answered with the status ${response.statusCode}.`);
  }
}
