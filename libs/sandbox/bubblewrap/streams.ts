import { Readable, type Writable } from 'node:stream';
import type { ProcessGroup } from './process-group.ts';
import type { Command } from '../base/sandbox.ts';

/** Past this much output a command is read with pauses, so that a flood does not occupy the runner. */
const FULL_SPEED_BYTES = 32 * 1024 * 1024;

function feed(input: Writable, stdin: Command['stdin']): void {
  const end = (): void => void input.end();
  if (!(stdin instanceof Readable)) return void input.end(stdin);
  if (stdin.destroyed) return end();
  stdin.once('close', end).pipe(input);
  input.once('close', () => stdin.off('close', end));
}

/** Gives a command its input, and passes on its output. */
export function connectStreams(group: ProcessGroup, { stdin, onOutput }: Pick<Command, 'stdin' | 'onOutput'>): void {
  feed(group.channel(0), stdin);
  let bytes = 0;
  for (const name of ['stdout', 'stderr'] as const) {
    const stream = group.channel(name === 'stdout' ? 1 : 2);
    stream.on('data', (chunk: Buffer) => {
      onOutput?.(chunk, name);
      bytes += chunk.length;
      if (bytes <= FULL_SPEED_BYTES) return;
      stream.pause();
      setTimeout(() => stream.resume(), 2);
    });
  }
}
