import type { IncomingMessage } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { WebSocket } from 'ws';
import { ErrorReply, messageOf, parseJson } from '#protocol';
import { Link, RUNNER_PATH, SOCKET_OPTIONS, type Channel, type RunnerHeaders } from '#sandbox';
import { SetupError, type Logger } from '#settings';

const HANDSHAKE_MS = 10_000;
const RETRY_MS = { first: 100, longest: 1000 };
const MAX_REPLY_CHARS = 4096;

interface UplinkOptions {
  url: string;
  token: string;
  key: string;
  boot: string;
  serve(channel: Channel, onRegistered: (runnerId: string) => void): void;
  logger: Logger;
}

/** The gateway will not have this runner as it is set up. */
class Rejected extends Error {}

/** The runner's one connection. It dials a gateway, and dials again whenever that ends. */
export class Uplink {
  /** Resolves when a gateway has first registered the runner. Rejects with a SetupError if one rejects it before that. */
  readonly registered: Promise<void>;
  #link: Link | undefined;
  #isRegistered = false;
  #closed = false;

  constructor(private readonly options: UplinkOptions) {
    this.registered = new Promise((resolve, reject) => void this.#stayConnected(resolve).catch(reject));
  }

  get isConnected(): boolean {
    return this.#isRegistered && this.#link?.isOpen === true;
  }

  async close(): Promise<void> {
    this.#closed = true;
    this.#link?.close('The runner has stopped.');
    await Promise.race([this.#link?.closed, sleep(RETRY_MS.longest)]);
  }

  async #stayConnected(onRegistered: () => void): Promise<void> {
    const { logger } = this.options;
    let [hasBeenRegistered, lastProblem] = [false, ''];
    for (let pauseMs = RETRY_MS.first; !this.#closed; pauseMs = Math.min(pauseMs * 2, RETRY_MS.longest)) {
      const problem = await this.#connect(() => {
        [hasBeenRegistered, lastProblem, pauseMs] = [true, '', RETRY_MS.first];
        onRegistered();
      }).catch((error: unknown) => {
        if (error instanceof Rejected && !hasBeenRegistered) throw new SetupError(error.message);
        return messageOf(error);
      });
      if (problem !== lastProblem && !this.#closed) logger.warn({ problem }, 'The runner is waiting for a gateway');
      lastProblem = problem;
      await sleep(pauseMs * (0.5 + Math.random()));
    }
  }

  /** Resolves to why the connection ended. */
  async #connect(onRegistered: () => void): Promise<string> {
    const { url, token, key, boot } = this.options;
    const own: RunnerHeaders = {
      'paddock-runner-protocol': '1',
      'paddock-runner-key': key,
      'paddock-runner-boot': boot,
    };
    const socket = new WebSocket(url.replace(/^http/i, 'ws').replace(/\/*$/, RUNNER_PATH), {
      ...SOCKET_OPTIONS,
      handshakeTimeout: HANDSHAKE_MS,
      headers: { authorization: `Bearer ${token}`, ...own },
    });
    this.#isRegistered = false;
    const accept = (channel: Channel): void =>
      this.options.serve(channel, (runnerId) => {
        this.options.logger.info({ runnerId }, 'The runner is connected');
        this.#isRegistered = true;
        onRegistered();
      });
    this.#link = await new Promise<Link>((resolve, reject) => {
      socket.on('error', reject);
      // The first frame may come with the reply to the upgrade, so the link listens from this very moment.
      socket.once('open', () => resolve(new Link(socket, accept)));
      socket.once('unexpected-response', (_request, response) => {
        void refusalIn(response, url)
          .then(reject, reject)
          .finally(() => socket.terminate());
      });
    });
    return this.#link.closed;
  }
}

async function refusalIn(response: IncomingMessage, url: string): Promise<Error> {
  let body = '';
  for await (const chunk of response.setEncoding('utf8')) if ((body += chunk).length > MAX_REPLY_CHARS) break;
  const said = ErrorReply.safeParse(parseJson(body)).data?.error.message;
  const message = `${url} (PADDOCK_URL) answered ${response.statusCode}. ${said ?? 'Check that it is a gateway, and that any proxy before it passes WebSockets.'}`;
  return said && [400, 401].includes(response.statusCode ?? 0) ? new Rejected(message) : new Error(message);
}
