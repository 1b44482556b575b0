import { createWriteStream } from 'node:fs';
import { chmod, readdir, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { finished } from 'node:stream/promises';
import { unlessMissing } from './folders.ts';
import { CAPTURES, type Capture } from './sandbox.ts';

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

/** The worker may write here from outside because sandboxes mount the folder read-only. */
export function openCapture(folder: string, name: string, maxBytes: number): Capture {
  const fileName = `${name.replaceAll(/[^\w-]/g, '_')}.log`;
  const file = createWriteStream(join(folder, fileName));
  const written = finished(file);
  // close() reports the failure, which may come long before it.
  written.catch(() => undefined);
  let room = maxBytes;
  return {
    path: `${CAPTURES}/${fileName}`,
    write(chunk) {
      if (room > 0) file.write(chunk.subarray(0, room));
      room -= chunk.length;
    },
    async close() {
      file.end();
      await written;
      await chmod(join(folder, fileName), 0o644);
      await deleteOldest(folder, fileName, maxBytes * TOTAL_IN_CAPS - file.bytesWritten);
    },
  };
}
