import { promisify } from 'node:util';
import { gunzip } from 'node:zlib';
import type { ArchiveEntry } from './entry.ts';
import { invalidFile, type SkillLimits } from './folder.ts';

/** An entry's header and its padding. */
const BYTES_PER_ENTRY = 1024;
/** A tar archive is unpacked whole, so its limit leaves room for the repository around a skill. */
const UNPACKED_SIZE_FACTOR = 2;
const FILES = new Set(['File', 'OldFile', 'ContiguousFile']);
const LINKS: Partial<Record<string, ArchiveEntry['link']>> = { SymbolicLink: 'symbolic', Link: 'hard' };

const isGzip = (bytes: Buffer): boolean => bytes.toString('hex', 0, 2) === '1f8b';

export const isTar = (bytes: Buffer): boolean =>
  isGzip(bytes) || /^ustar(\0| {2}\0)/.test(bytes.toString('latin1', 257, 265));

async function inflated(archive: Buffer, { bytes, files }: SkillLimits): Promise<Buffer> {
  const maxOutputLength = bytes.max * UNPACKED_SIZE_FACTOR + files.max * BYTES_PER_ENTRY;
  const tar = await promisify(gunzip)(archive, { maxOutputLength }).catch((error: NodeJS.ErrnoException) => {
    throw error.code === 'ERR_BUFFER_TOO_LARGE' ? bytes.error : error;
  });
  // The parser would inflate it once more, without our limit.
  if (isGzip(tar)) throw new Error('it is compressed twice');
  return tar;
}

export async function untar(archive: Buffer, limits: SkillLimits): Promise<ArchiveEntry[]> {
  const tar = isGzip(archive) ? await inflated(archive, limits) : archive;
  const { Parser } = await import('tar/parse');
  const entries: ArchiveEntry[] = [];
  let count = 0;
  return new Promise((resolve, reject) => {
    const parser = new Parser({
      strict: true,
      zstd: false,
      onReadEntry(entry) {
        if (++count > limits.files.max) throw limits.files.error;
        const { path, type, mode = 0, linkpath = '' } = entry;
        const link = LINKS[type];
        const chunks: Buffer[] = link ? [Buffer.from(linkpath)] : [];
        entry.on('data', (chunk: Buffer) => chunks.push(chunk));
        if (type === 'Directory') return;
        const read = async (): Promise<Buffer> => {
          if (link || FILES.has(type)) return Buffer.concat(chunks);
          throw invalidFile(path, 'is no ordinary file. Pack the folder without it.');
        };
        entries.push({
          path,
          executable: (mode & 0o100) !== 0,
          bytes: link ? linkpath.length : entry.size,
          link,
          read,
        });
      },
    });
    parser.on('ignoredEntry', ({ path }: { path: string }) =>
      reject(invalidFile(path, 'is stored in a form that cannot be read. Pack the folder as a zip.')),
    );
    parser.on('error', reject).on('end', () => resolve(entries));
    parser.end(tar);
  });
}
