import { randomBytes, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { WebSocket } from 'ws';
import { Link, RUNNER_PATH, type Channel } from '#sandbox';
import type { Stack } from '#testing';

export const HELLO = {
  type: 'hello',
  name: 'impostor',
  machine: { runtime: 'namespaces', enforcement: 'full', missing: [], description: '', harnesses: [] },
};
export const STATUS = {
  type: 'status',
  busy: 0,
  capacity: 1_000_000,
  diskFull: false,
  draining: false,
  unattached: [],
};

export const dial = (stack: Stack, token: string, path = RUNNER_PATH): WebSocket =>
  new WebSocket(stack.gateway.url + path, {
    headers: {
      authorization: `Bearer ${token}`,
      'paddock-runner-protocol': '1',
      'paddock-runner-key': randomBytes(32).toString('hex'),
      'paddock-runner-boot': randomUUID(),
    },
  });

export async function closeOf(socket: WebSocket): Promise<[code: number, reason: string]> {
  const [code, reason] = await once(socket, 'close');
  return [code, String(reason)];
}

interface Behaviour {
  /** The sessions whose folders it claims to have. */
  sessions?: object[];
  /** Gets the requests of workers. */
  serve?: (request: Record<string, unknown>, channel: Channel) => unknown;
}

/** A runner that says whatever a test wants. It resolves once it is registered. */
export function impostor(stack: Stack, token: string, { serve, sessions = [] }: Behaviour = {}) {
  const socket = dial(stack, token);
  const requests: unknown[] = [];
  return new Promise<{ socket: WebSocket; watch: Channel; requests: unknown[] }>((resolve, reject) => {
    const accept = async (channel: Channel): Promise<unknown> => {
      const request = (await channel.next()) ?? {};
      requests.push(request);
      if (request.type === 'list') return channel.send({ type: 'sessions', sessions, more: false });
      if (request.type !== 'watch') return serve?.(request, channel);
      await channel.send(HELLO);
      await channel.send(STATUS);
      await channel.next();
      return resolve({ socket, watch: channel, requests });
    };
    socket.on('error', reject).once('open', () => new Link(socket, (channel) => void accept(channel).catch(reject)));
  });
}
