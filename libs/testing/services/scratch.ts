import { spawn } from 'node:child_process';
import { chmodSync, mkdtempSync } from 'node:fs';
import { Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

// The second pass is for read-only folders, and for what programs wrote while they were stopping.
const SWEEP = 'read -r _; rm -rf "$0"; sleep 3; chmod -R u+rwx "$0"; rm -rf "$0"';

/** An empty folder with a short path that any user can enter. It is removed however the test run ends. */
export function scratchDirectory(): string {
  return openFolder(`${scratchRoot()}/`);
}

/** The first process to call this creates the folder. Its child processes find the path in the environment. */
export function scratchRoot(): string {
  if (process.env.PADDOCK_TEST_SCRATCH) return process.env.PADDOCK_TEST_SCRATCH;
  const root = openFolder(join(tmpdir(), 'paddock-'));
  // The sweeper waits for its input to close, which happens when this process ends, even by kill -9.
  const sweeper = spawn('sh', ['-c', SWEEP, root], { detached: true, stdio: ['pipe', 'ignore', 'ignore'] });
  sweeper.unref();
  if (sweeper.stdin instanceof Socket) sweeper.stdin.unref();
  process.env.PADDOCK_TEST_SCRATCH = root;
  return root;
}

function openFolder(prefix: string): string {
  const path = mkdtempSync(prefix);
  chmodSync(path, 0o755);
  return path;
}
