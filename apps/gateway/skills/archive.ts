// Takes a skill out of an archive, which may be of a whole repository. All of it happens in memory, so no name in the
// archive reaches a disk.
import { posix } from 'node:path';
import { messageOf, ApiError, shorten } from '#protocol';
import type { SkillFile } from '#store';
import { findManifest, isClutter, wrongFile, type SkillLimits } from './folder.ts';
import { isTar, untar } from './untar.ts';
import { isZip, unzip } from './unzip.ts';

/** Folders, clutter and the rest of a repository are entries too. */
const ENTRIES_A_FILE = 20;
const MAX_LINK_HOPS = 8;
const MAX_LINK_BYTES = 4096;

/** Anything in an archive but a folder. */
export interface Entry {
  path: string;
  executable: boolean;
  /** What reading it costs. */
  bytes: number;
  /** The content of a link is the path that it points to: from its own folder if symbolic, and from the top if hard. */
  link?: 'symbolic' | 'hard' | undefined;
  read(): Promise<Buffer>;
}

export const isArchive = (bytes: Buffer): boolean => isZip(bytes) || isTar(bytes);

async function followLinks(start: Entry, entries: Map<string, Entry>): Promise<Entry> {
  let entry: Entry | undefined = start;
  for (let hops = 0; entry?.link && entry.bytes <= MAX_LINK_BYTES && hops < MAX_LINK_HOPS; hops++) {
    const target: string = (await entry.read()).toString();
    const from: string = entry.link === 'hard' ? '.' : posix.dirname(entry.path);
    entry = posix.isAbsolute(target) ? undefined : entries.get(posix.join(from, target));
  }
  if (entry && !entry.link) return entry;
  throw wrongFile(start.path, 'is a link to no file of the archive. Pack what it points to instead.');
}

async function skillIn(all: Entry[], limits: SkillLimits): Promise<SkillFile[]> {
  const entries = all.filter(({ path }) => !isClutter(path));
  const stray = entries.find(({ path }) => /^(\/|[a-z]:)|(^|\/)\.\.(\/|$)/i.test(path));
  if (stray) throw wrongFile(stray.path, 'leads out of the archive. Pack the folder again.');
  for (const entry of entries) entry.path = posix.normalize(entry.path);
  const folder = findManifest(entries).path.replace(/[^/]*$/, '');
  const own = entries.filter(({ path }) => path.startsWith(folder));
  if (own.length > limits.files.max) throw limits.files.refusal;

  const byPath = new Map(entries.map((entry) => [entry.path, entry]));
  const files: SkillFile[] = [];
  let bytes = 0;
  for (const entry of own) {
    const source = await followLinks(entry, byPath);
    bytes += source.bytes;
    if (bytes > limits.bytes.max) throw limits.bytes.refusal;
    files.push({ path: entry.path, executable: source.executable, content: await source.read() });
  }
  return files;
}

/** The files of the skill's folder. Whatever lies beside that is left out, and a link becomes a copy. */
export async function unpack(archive: Buffer, limits: SkillLimits): Promise<SkillFile[]> {
  const bounds = { ...limits, files: { ...limits.files, max: limits.files.max * ENTRIES_A_FILE } };
  try {
    return await skillIn(await (isZip(archive) ? unzip : untar)(archive, bounds), limits);
  } catch (error) {
    if (error instanceof ApiError) throw error;
    throw new ApiError(
      'invalid_request',
      `files: the archive cannot be read (${shorten(messageOf(error), 200)}). Pack the folder again.`,
    );
  }
}
