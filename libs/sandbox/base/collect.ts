import type { Command, Outcome, Sandbox } from './sandbox.ts';

const MAX_STDERR_BYTES = 4096;

export interface Collected {
  /** `overflowed`: the program wrote more than was asked for, and was stopped. */
  outcome: Outcome | { kind: 'overflowed' };
  stdout: Buffer;
  stderr: string;
}

/** Runs a program for its output, of which at most `maxBytes` are kept. */
export async function collect(
  sandbox: Pick<Sandbox, 'run'>,
  command: Omit<Command, 'onOutput'>,
  maxBytes: number,
): Promise<Collected> {
  const kept = { stdout: [] as Buffer[], stderr: [] as Buffer[] };
  const room = { stdout: maxBytes, stderr: MAX_STDERR_BYTES };
  const enough = new AbortController();
  const abort = (): void => enough.abort();
  if (command.signal?.aborted) abort();
  command.signal?.addEventListener('abort', abort);
  try {
    const outcome = await sandbox.run({
      ...command,
      signal: enough.signal,
      keep: { headBytes: Math.max(maxBytes + 1, MAX_STDERR_BYTES), tailBytes: 0 },
      // Only output that would have been dropped here can be missing.
      onGap: () => undefined,
      onOutput(chunk, stream) {
        if (room[stream] > 0) kept[stream].push(chunk.subarray(0, room[stream]));
        room[stream] -= chunk.length;
        if (room.stdout < 0) abort();
      },
    });
    return {
      outcome: room.stdout < 0 ? { kind: 'overflowed' } : outcome,
      stdout: Buffer.concat(kept.stdout),
      stderr: Buffer.concat(kept.stderr).toString().trim(),
    };
  } finally {
    command.signal?.removeEventListener('abort', abort);
  }
}

/** Without --norc, a bash whose input is a socket takes itself for a remote login and runs the session's ~/.bashrc. */
export function bashScript(script: string, ...args: string[]): string[] {
  return ['/bin/bash', '--norc', '-c', script, 'bash', ...args];
}
