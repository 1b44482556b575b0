import { isUtf8 } from 'node:buffer';
import { buffer } from 'node:stream/consumers';
import { crc32 } from 'node:zlib';
import yauzl from 'yauzl';
import type { ArchiveEntry } from './entry.ts';
import { invalidFile, type SkillLimits } from './folder.ts';

const FILE_TYPE = 0o170000;
const LINK = 0o120000;

export const isZip = (bytes: Buffer): boolean => /^504b(0304|0506)/.test(bytes.toString('hex', 0, 4));

/** macOS writes names in UTF-8 without setting the flag for it. */
function pathOf({ fileNameRaw, generalPurposeBitFlag, extraFields }: yauzl.Entry): string {
  if (isUtf8(fileNameRaw)) return fileNameRaw.toString();
  return yauzl.getFileNameLowLevel(generalPurposeBitFlag, fileNameRaw, extraFields, false);
}

/** An entry is decompressed only when it is read. yauzl stops one that exceeds its declared size. */
export async function unzip(archive: Buffer, limits: SkillLimits): Promise<ArchiveEntry[]> {
  const zip = await yauzl.fromBufferPromise(archive, { decodeStrings: false });
  if (zip.entryCount > limits.files.max) throw limits.files.error;
  const entries: ArchiveEntry[] = [];
  for await (const entry of zip.eachEntry()) {
    const path = pathOf(entry).replaceAll('\\', '/');
    const mode = entry.externalFileAttributes >>> 16;
    if (path.endsWith('/')) continue;
    entries.push({
      path,
      executable: (mode & 0o100) !== 0,
      // Entries can share their compressed bytes, which could otherwise be decompressed many times without counting.
      bytes: Math.max(entry.uncompressedSize, entry.compressedSize),
      link: (mode & FILE_TYPE) === LINK ? 'symbolic' : undefined,
      async read() {
        if (entry.isEncrypted()) throw invalidFile(path, 'is encrypted. Pack the folder without a password.');
        const content = await buffer(await zip.openReadStreamPromise(entry));
        if (crc32(content) !== entry.crc32) throw invalidFile(path, 'is damaged. Pack the folder again.');
        return content;
      },
    });
  }
  return entries;
}
