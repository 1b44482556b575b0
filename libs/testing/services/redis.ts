import { freePort, ManagedProcess } from '#cluster';
import { scratchDirectory } from './scratch.ts';

export interface TestRedis {
  url: string;
  /** Kills it, and starts it again at the same address with nothing in it. */
  restartEmpty(): Promise<void>;
  stop(): Promise<void>;
}

/** Starts a private Redis that saves nothing to disk. */
export async function startRedis(...flags: string[]): Promise<TestRedis> {
  const port = await freePort();
  let server = await serve(port, flags);
  return {
    url: `redis://127.0.0.1:${port}`,
    async restartEmpty() {
      await server.stop('SIGKILL');
      server = await serve(port, flags);
    },
    stop: () => server.stop('SIGKILL'),
  };
}

async function serve(port: number, flags: string[]): Promise<ManagedProcess> {
  const args = ['--bind', '127.0.0.1', '--port', String(port), '--dir', scratchDirectory(), '--save', '', ...flags];
  const server = new ManagedProcess('redis-server', args, { env: { PATH: process.env.PATH }, orphanSignal: 'KILL' });
  if (await server.prints('Ready to accept connections')) return server;
  throw new Error(`redis-server ${await server.ended}.\n${server.output}`);
}
