import { createWriteStream } from 'node:fs';
import { chmod, readdir, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { finished } from 'node:stream/promises';
import { messageOf, shorten } from '#protocol';
import { unlessMissing } from './folders.ts';
import { CAPTURES, type Captured, type Command, type Outcome } from '../base/sandbox.ts';

const MAX_CAPTURES = 100;
/** A session's captures together take at most this many times the cap of one. */
const TOTAL_IN_CAPS = 4;

async function deleteOldest(folder: string, keep: string, roomBytes: number): Promise<void> {
  const others = await Promise.all(
    (await readdir(folder))
      .filter((name) => name !== keep)
      .map(async (name) => {
        const found = await stat(join(folder, name)).catch(unlessMissing);
        return { name, size: found?.size ?? 0, written: found?.mtimeMs ?? 0 };
      }),
  );
  let total = 0;
  for (const [index, { name, size }] of others.toSorted((a, b) => b.written - a.written).entries()) {
    total += size;
    if (total > roomBytes || index + 1 >= MAX_CAPTURES) await rm(join(folder, name), { force: true });
  }
}

/** The runner may write here from outside because sandboxes mount the folder read-only. */
export function openCapture(folder: string, name: string, maxBytes: number) {
  const fileName = `${name.replaceAll(/[^\w-]/g, '_')}.log`;
  const file = createWriteStream(join(folder, fileName));
  const written = finished(file);
  // close() reports the failure, which may come long before it.
  written.catch(() => undefined);
  let room = maxBytes;
  return {
    /** Drops whatever is past the cap. */
    write(chunk: Buffer): void {
      if (room > 0) file.write(chunk.subarray(0, room));
      room -= chunk.length;
    },
    async close(): Promise<Captured> {
      try {
        file.end();
        await written;
        await chmod(join(folder, fileName), 0o644);
        await deleteOldest(folder, fileName, maxBytes * TOTAL_IN_CAPS - file.bytesWritten);
        return { path: `${CAPTURES}/${fileName}` };
      } catch (error) {
        // The rest of the message, after the comma, names a path on the host.
        return { problem: shorten(messageOf(error).split(',')[0] ?? '', 60) };
      }
    },
  };
}

/** Runs a command, and saves its output if it asks for that. */
export async function withCapture(
  folder: string,
  command: Command,
  run: (command: Command) => Promise<Outcome>,
): Promise<Outcome> {
  const { capture: wanted, onOutput } = command;
  if (!wanted) return run(command);
  const first: Buffer[] = [];
  let bytes = 0;
  let capture: ReturnType<typeof openCapture> | undefined;
  const save: Command['onOutput'] = (chunk, stream) => {
    onOutput?.(chunk, stream);
    if (stream === 'stderr') return;
    first.push(chunk);
    if ((bytes += chunk.length) <= wanted.afterBytes) return;
    capture ??= openCapture(folder, wanted.name, wanted.maxBytes);
    for (const piece of first.splice(0)) capture.write(piece);
  };
  const outcome = await run({ ...command, onOutput: save });
  return capture && outcome.kind !== 'not_started' ? { ...outcome, captured: await capture.close() } : outcome;
}
