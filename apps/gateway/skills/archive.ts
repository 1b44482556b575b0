// Extracts a skill from an archive, which may hold a whole repository. Everything happens in memory, so no path in the
// archive ever reaches a disk.
import { posix } from 'node:path';
import { ApiError, invalidRequest, messageOf, shorten } from '#protocol';
import type { SkillFile } from '#store';
import type { ArchiveEntry } from './entry.ts';
import { findManifest, invalidFile, isClutter, type SkillLimits } from './folder.ts';
import { isTar, untar } from './untar.ts';
import { isZip, unzip } from './unzip.ts';

/** An archive may have more entries than a skill has files: folders, clutter and the rest of a repository. */
const ENTRIES_PER_FILE = 20;
const MAX_LINK_HOPS = 8;
const MAX_LINK_BYTES = 4096;

export const isArchive = (bytes: Buffer): boolean => isZip(bytes) || isTar(bytes);

async function followLinks(start: ArchiveEntry, entries: Map<string, ArchiveEntry>): Promise<ArchiveEntry> {
  let entry: ArchiveEntry | undefined = start;
  for (let hops = 0; entry?.link && entry.bytes <= MAX_LINK_BYTES && hops < MAX_LINK_HOPS; hops++) {
    const target: string = (await entry.read()).toString();
    const from: string = entry.link === 'hard' ? '.' : posix.dirname(entry.path);
    entry = posix.isAbsolute(target) ? undefined : entries.get(posix.join(from, target));
  }
  if (entry && !entry.link) return entry;
  throw invalidFile(start.path, 'is a link to no file of the archive. Pack what it points to instead.');
}

async function skillIn(all: ArchiveEntry[], limits: SkillLimits): Promise<SkillFile[]> {
  const entries = all.filter(({ path }) => !isClutter(path));
  const stray = entries.find(({ path }) => /^(\/|[a-z]:)|(^|\/)\.\.(\/|$)/i.test(path));
  if (stray) throw invalidFile(stray.path, 'leads out of the archive. Pack the folder again.');
  for (const entry of entries) entry.path = posix.normalize(entry.path);
  const folder = findManifest(entries).path.replace(/[^/]*$/, '');
  const own = entries.filter(({ path }) => path.startsWith(folder));
  if (own.length > limits.files.max) throw limits.files.error;

  const byPath = new Map(entries.map((entry) => [entry.path, entry]));
  const files: SkillFile[] = [];
  let bytes = 0;
  for (const entry of own) {
    const source = await followLinks(entry, byPath);
    bytes += source.bytes;
    if (bytes > limits.bytes.max) throw limits.bytes.error;
    files.push({ path: entry.path, executable: source.executable, content: await source.read() });
  }
  return files;
}

/** Returns the files in the skill's folder. Other files are left out, and each link becomes a copy of its target. */
export async function unpack(archive: Buffer, limits: SkillLimits): Promise<SkillFile[]> {
  const bounds = { ...limits, files: { ...limits.files, max: limits.files.max * ENTRIES_PER_FILE } };
  try {
    return await skillIn(await (isZip(archive) ? unzip : untar)(archive, bounds), limits);
  } catch (error) {
    if (error instanceof ApiError) throw error;
    throw invalidRequest(
      `files: the archive cannot be read (${shorten(messageOf(error), 200)}). Pack the folder again.`,
    );
  }
}
