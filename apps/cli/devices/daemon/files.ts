import { randomBytes } from 'node:crypto';
import { constants } from 'node:fs';
import { access, lstat, mkdir, open, readdir, realpath, rename, rm, stat } from 'node:fs/promises';
import { basename, dirname, join, relative, resolve } from 'node:path';
import pLimit from 'p-limit';
import { FRESH_SHELL } from '#policy';
import type { MissingPath } from '#tools';

const { O_NOFOLLOW, O_NONBLOCK, O_RDONLY, W_OK } = constants;
const LINE_FEED = 10;

export const isWithin = (folder: string, path: string): boolean => !/^\.\.(\/|$)/.test(relative(folder, path));

const unlessMissing = (error: NodeJS.ErrnoException): undefined => {
  if (error.code !== 'ENOENT') throw error;
};

/** Follows every symbolic link. The part of the path that does not exist yet is kept as written. */
async function realPathOf(path: string): Promise<string> {
  const real = await realpath(path).catch(unlessMissing);
  if (real !== undefined) return real;
  if (await lstat(path).catch(unlessMissing)) throw new Error('it passes through a link that leads nowhere');
  return join(await realPathOf(dirname(path)), basename(path));
}

/**
 * Resolves a call's path, both as written and with links followed. Rejects if either is outside the folder. The
 * tenant's policy knows the folder as /workspace, so the folder's real name is refused: it would bypass the path rules.
 */
export async function resolveInFolder(folder: string, given: string): Promise<{ written: string; real: string }> {
  const judged = resolve(FRESH_SHELL.cwd, given);
  if (!isWithin(FRESH_SHELL.cwd, judged))
    throw new Error("a path must be relative to the device's folder, and stay inside it");
  const written = join(folder, relative(FRESH_SHELL.cwd, judged));
  const real = await realPathOf(written);
  if (!isWithin(folder, real)) throw new Error("a link leads it out of the device's folder");
  return { written, real };
}

function requireRegular(found: { isFile(): boolean; isDirectory(): boolean }): void {
  if (found.isDirectory()) throw new Error('it is a folder, which ls in bash can list');
  if (!found.isFile()) throw new Error('it is not a regular file');
}

/** The file from `firstLine` on. `complete` is false if there is more of it than `maxBytes`. */
export async function load(
  real: string,
  { maxBytes, firstLine, signal }: { maxBytes: number; firstLine: number; signal?: AbortSignal },
): Promise<{ bytes: Buffer; complete: boolean }> {
  // Without O_NONBLOCK, opening a FIFO would wait for a writer.
  const file = await open(real, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  try {
    requireRegular(await file.stat());
    const kept: Buffer[] = [];
    let [line, size] = [1, 0];
    for await (let chunk of file.createReadStream({ autoClose: false }) as AsyncIterable<Buffer>) {
      signal?.throwIfAborted();
      while (line < firstLine && chunk.length > 0) {
        const end = chunk.indexOf(LINE_FEED);
        if (end >= 0) line++;
        chunk = chunk.subarray(end < 0 ? chunk.length : end + 1);
      }
      if (chunk.length > 0) kept.push(chunk);
      if ((size += chunk.length) > maxBytes) break;
    }
    return { bytes: Buffer.concat(kept).subarray(0, maxBytes), complete: size <= maxBytes };
  } finally {
    await file.close();
  }
}

/** Lists the deepest folder that exists on the path of a missing file, so that the tool can suggest a name. */
export async function nearestFolder(folder: string, real: string): Promise<MissingPath> {
  for (let above = dirname(real); isWithin(folder, above); above = dirname(above)) {
    const names = await readdir(above).catch(unlessMissing);
    if (names) return { rest: relative(above, real), names };
  }
  return { rest: basename(real), names: [] };
}

/** Makes comparing a file and replacing it atomic among this process's calls. */
const saveLock = pLimit(1);

/**
 * Replaces the file in one step, keeping its mode. Resolves to false, and leaves it, if it is no longer as expected.
 * @param old What its first `maxBytes` must be. Without it, the file must not exist.
 */
export async function save(real: string, bytes: Buffer, old?: { bytes: Buffer; maxBytes: number }): Promise<boolean> {
  const before = await stat(real).catch(unlessMissing);
  if (before) {
    requireRegular(before);
    await access(real, W_OK);
  }
  await mkdir(dirname(real), { recursive: true });
  const draft = join(dirname(real), `.paddock-${randomBytes(6).toString('hex')}`);
  const file = await open(draft, 'wx');
  try {
    if (before) await file.chmod(before.mode & 0o777);
    await file.writeFile(bytes);
    await file.sync();
    return await saveLock(async () => {
      const now = await load(real, { maxBytes: old?.maxBytes ?? 0, firstLine: 1 }).catch(unlessMissing);
      if (old ? !now?.bytes.equals(old.bytes) : now) return false;
      await rename(draft, real);
      return true;
    });
  } finally {
    await file.close();
    await rm(draft, { force: true });
  }
}
