import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import type { Cluster } from '#cluster';
import type { DatabaseOptions, TestDatabase } from './postgres.ts';
import { scratchRoot } from './scratch.ts';

const socketPath = () => join(scratchRoot(), 'postgres.sock');

/**
 * Offers one Postgres to all the processes of a test run, and returns a function that stops it. Postgres starts when the
 * first process asks for it, so a run of pure unit tests pays nothing.
 */
export async function shareServices(): Promise<() => Promise<void>> {
  let cluster: Promise<Cluster> | undefined;
  const server = createServer((socket) => {
    cluster ??= import('./postgres.ts').then(({ startPostgres }) => startPostgres({ fsync: false }));
    socket.on('error', () => socket.destroy());
    cluster.then(
      ({ url }) => socket.end(url),
      (error: unknown) => socket.end(String(error)),
    );
  });
  await once(server.listen(socketPath()), 'listening');
  return async () => {
    server.close();
    const started = await cluster?.catch(() => undefined);
    await started?.stop();
  };
}

/** An empty database on the Postgres of this Jest run. Outside Jest, use `startPostgres` and `createDatabaseOn`. */
export async function createDatabase(options: DatabaseOptions): Promise<TestDatabase> {
  const answer = await text(connect(socketPath()));
  if (!answer.startsWith('postgres://')) throw new Error(`The tests' Postgres did not start. ${answer}`);
  const { createDatabaseOn } = await import('./postgres.ts');
  return createDatabaseOn(answer, options);
}
