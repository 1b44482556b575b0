import { chmodSync, closeSync, openSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { findProgram, freePort, ManagedProcess } from '#cluster';
import { scratchDirectory } from './scratch.ts';

const NOBODY = 65_534;
// PgBouncer reaches its folder through a descriptor, because its user may not be able to enter the folders above it.
const FOLDER = '/proc/self/fd/3';

/** A PgBouncer in front of one database, with its default settings apart from `settings`. */
export async function startPgBouncer(
  databaseUrl: string,
  settings: Record<string, string>,
): Promise<{ url: string; stop(): Promise<void> }> {
  const { hostname, port, username, password } = new URL(databaseUrl);
  const [folder, listenPort] = [scratchDirectory(), await freePort()];
  const all = {
    listen_addr: '127.0.0.1',
    listen_port: listenPort,
    unix_socket_dir: '',
    auth_type: 'scram-sha-256',
    auth_file: `${FOLDER}/users`,
    ...settings,
  };
  const lines = Object.entries(all).map(([name, value]) => `${name} = ${value}`);
  writeFileSync(join(folder, 'users'), `"${username}" "${password}"\n`);
  writeFileSync(
    join(folder, 'pgbouncer.ini'),
    ['[databases]', `* = host=${hostname} port=${port}`, '[pgbouncer]', ...lines, ''].join('\n'),
  );
  for (const name of ['.', 'users', 'pgbouncer.ini']) chmodSync(join(folder, name), 0o755);
  const extra = openSync(folder, 'r');
  const server = new ManagedProcess(findProgram('pgbouncer') ?? 'pgbouncer', [`${FOLDER}/pgbouncer.ini`], {
    env: { PATH: process.env.PATH },
    // PgBouncer refuses to run as root.
    ...(process.getuid?.() === 0 && { uid: NOBODY, gid: NOBODY }),
    orphanSignal: 'KILL',
    extra,
  });
  closeSync(extra);
  if (!(await server.prints('process up'))) throw new Error(`pgbouncer ${await server.ended}.\n${server.output}`);
  const url = Object.assign(new URL(databaseUrl), { port: String(listenPort) }).href;
  return { url, stop: () => server.stop('SIGKILL') };
}
