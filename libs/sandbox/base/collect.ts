import { OWN_PROGRAMS, TOOLBOX, type Command, type Outcome, type Sandbox } from './sandbox.ts';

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

/** For a script that finds its programs on the session's PATH. */
export const shellScript = (script: string, ...args: string[]): string[] => [
  `${TOOLBOX}/bin/bash`,
  '--norc',
  '-c',
  script,
  'bash',
  ...args,
];

/** Bash looks in its table of known programs before PATH, and does not pass that table on. */
const USE_TOOLBOX = `for _name in ${OWN_PROGRAMS.join(' ')}; do hash -p ${TOOLBOX}/bin/$_name $_name; done`;

/** For a script of Paddock's own. It gets the toolbox's programs, whatever the session's system has. */
export const bashScript = (script: string, ...args: string[]): string[] =>
  shellScript(`${USE_TOOLBOX}; ${script}`, ...args);
