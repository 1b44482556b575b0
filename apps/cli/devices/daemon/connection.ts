import type { IncomingMessage } from 'node:http';
import WebSocket from 'ws';
import { backoff, pause } from '#client';
import {
  DEVICE_REPLACED,
  DEVICE_REVOKED,
  DEVICE_SOCKET_PATH,
  ErrorReply,
  head,
  isLaterFrame,
  messageOf,
  ToDevice,
  type DeviceReport,
  type FromDevice,
} from '#protocol';
import { UsageError } from '../../common/usage-error.ts';
import { styled } from '../../terminal/output.ts';
import { oneLine } from '../../terminal/visible.ts';
import type { CallRunner } from './calls.ts';
import type { Enrolment } from './home.ts';
import type { OwnerTerminal } from './owner-terminal.ts';

const GREETING_MS = 30_000;
const FAREWELL_MS = 2000;
const MAX_FRAME_BYTES = 32 * 1024 * 1024;
const MAX_REFUSAL_CHARS = 4096;

interface Ending {
  reason: string;
  /** Connecting again cannot help. */
  final: boolean;
}

async function readRefusal(response: IncomingMessage): Promise<Ending> {
  let body = '';
  try {
    for await (const text of response.setEncoding('utf8') as AsyncIterable<string>)
      if ((body += text).length > MAX_REFUSAL_CHARS) break;
    const { message, details } = ErrorReply.parse(JSON.parse(body)).error;
    return { reason: message, final: details.error_code === 'unauthenticated' };
  } catch {
    // Only Paddock's own word ends a device, and not a proxy's.
    return { reason: `The server answered with the status ${response.statusCode}.`, final: false };
  }
}

/** The device's outward connection, kept up until `stop` aborts. Its reason is told to the calls that are open. */
export class Link {
  private failures = 0;
  private lastTrouble = '';

  constructor(
    private readonly enrolment: Enrolment,
    private readonly report: DeviceReport,
    private readonly calls: CallRunner,
    private readonly terminal: OwnerTerminal,
    private readonly stop: AbortSignal,
  ) {}

  async keep(): Promise<void> {
    for (;;) {
      for (const url of this.enrolment.urls) {
        const { reason, final } = await this.connect(url);
        if (this.stop.aborted) return;
        const why = oneLine(head(reason, 300));
        if (final) throw new UsageError(why);
        if (this.failures === 0) this.terminal.log(styled('yellow', `${url}: ${why} Trying until it is back.`));
        else if (url === this.enrolment.urls[0] && why !== this.lastTrouble) this.terminal.log(styled('dim', why));
        if (url === this.enrolment.urls[0]) this.lastTrouble = why;
        await pause(backoff(this.failures++), this.stop);
        if (this.stop.aborted) return;
      }
    }
  }

  private connect(url: string): Promise<Ending> {
    const { calls, stop } = this;
    const socket = new WebSocket(url.replace(/^http/, 'ws') + DEVICE_SOCKET_PATH, {
      headers: { authorization: `Bearer ${this.enrolment.credential}` },
      maxPayload: MAX_FRAME_BYTES,
    });
    const send = (frame: FromDevice): void => socket.send(JSON.stringify(frame));
    const over = new AbortController();
    let ending: Ending | undefined;
    const cutOff = (reason: string, final = false): void => {
      ending ??= { reason, final };
      socket.terminate();
    };
    let deadline: NodeJS.Timeout | undefined;
    const expectWithin = (ms: number): void => {
      clearTimeout(deadline);
      deadline = setTimeout(() => cutOff('The gateway has fallen silent.'), ms);
    };
    expectWithin(GREETING_MS);

    const receive = (given: unknown): void => {
      if (stop.aborted || isLaterFrame(given)) return;
      const { event, data } = ToDevice.parse(given);
      if (event === 'cancel') return calls.cancel(data.id);
      if (event === 'call')
        return void calls.run(data, (answer) => send({ event: 'answer', data: { ...answer, id: data.id } }));
      this.failures = 0;
      expectWithin(data.silence_seconds * 1000);
      const serving = data.shared ? 'everyone in its tenant' : 'its owner';
      this.terminal.log(
        styled('green', 'Connected'),
        ` to ${url} as ${oneLine(this.enrolment.name)}, serving ${serving}.`,
      );
    };
    const leave = (): void => {
      calls.abandon(String(stop.reason));
      expectWithin(FAREWELL_MS);
      socket.close(1001);
    };

    stop.addEventListener('abort', leave, { signal: over.signal });
    socket.once('open', () => send({ event: 'hello', data: this.report }));
    socket.on('ping', () => deadline?.refresh());
    socket.on('error', (error) => cutOff(`${messageOf(error)}.`));
    socket.once('unexpected-response', (_request, response) => {
      void readRefusal(response).then(({ reason, final }) => cutOff(reason, final));
    });
    socket.on('message', (bytes: Buffer) => {
      try {
        receive(JSON.parse(bytes.toString()));
      } catch {
        cutOff('The gateway sent a frame that this version of Paddock cannot read.');
      }
    });
    return new Promise((resolve) => {
      socket.once('close', (code, words) => {
        over.abort();
        clearTimeout(deadline);
        // Nobody could learn how these end, and the server has told the agent so.
        calls.abandon('the connection was lost');
        const final = code === DEVICE_REVOKED || code === DEVICE_REPLACED;
        resolve(ending ?? { reason: words.toString() || 'The connection was lost.', final });
      });
    });
  }
}
