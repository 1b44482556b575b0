import { spawn } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { closeSync, fsyncSync, openSync, renameSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { dirname } from 'node:path';

/** Listens briefly to check that the port is free, and returns it. Port 0 finds a free port. */
export async function probePort(port: number, host: string): Promise<number> {
  const server = createServer().listen(port, host);
  await once(server, 'listening');
  const address = server.address();
  await once(server.close(), 'close');
  return typeof address === 'object' && address ? address.port : port;
}

/** Picks a port below the kernel's ephemeral range, so that no outgoing connection takes it while its server restarts. */
export async function freePort(): Promise<number> {
  for (let tries = 0; tries < 100; tries++) {
    const port = await probePort(randomInt(12_000, 32_000), '127.0.0.1').catch(() => null);
    if (port) return port;
  }
  return probePort(0, '127.0.0.1');
}

/**
 * Locks an open file or folder until every copy of the descriptor is closed. The kernel closes those of a process that
 * dies, so a lock is never stale. Resolves to false if another process still holds the lock after the wait.
 */
export async function lock(descriptor: number, waitSeconds: number): Promise<boolean> {
  const flock = spawn('flock', ['--wait', String(waitSeconds), '3'], {
    stdio: ['ignore', 'ignore', 'inherit', descriptor],
  });
  await once(flock, 'exit');
  return flock.exitCode === 0;
}

/** Writes a file that only its owner can read. A crash or a power cut leaves either the old content or the new. */
export function writeSecret(path: string, text: string): void {
  writeFileSync(`${path}.new`, text, { mode: 0o600, flush: true });
  renameDurably(`${path}.new`, path);
}

export function renameDurably(from: string, to: string): void {
  renameSync(from, to);
  const folder = openSync(dirname(to), 'r');
  fsyncSync(folder);
  closeSync(folder);
}
