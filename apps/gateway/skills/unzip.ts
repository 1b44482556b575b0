import { isUtf8 } from 'node:buffer';
import { buffer } from 'node:stream/consumers';
import { crc32 } from 'node:zlib';
import yauzl, { type Entry } from 'yauzl';
import { messageOf, Refusal, shorten } from '#protocol';
import type { SkillFile } from '#store';
import { isClutter, wrongFile, type SkillLimits } from './folder.ts';

/** Folders and clutter are entries too. */
const ENTRIES_A_FILE = 20;
const FILE_TYPE = 0o170000;
const LINK = 0o120000;

export const isZip = (bytes: Buffer): boolean => /^504b(0304|0506)/.test(bytes.toString('hex', 0, 4));

/** macOS writes names in UTF-8 without saying so. */
function pathOf({ fileNameRaw, generalPurposeBitFlag, extraFields }: Entry): string {
  if (isUtf8(fileNameRaw)) return fileNameRaw.toString();
  return yauzl.getFileNameLowLevel(generalPurposeBitFlag, fileNameRaw, extraFields, false);
}

/** Into memory, so no name in it reaches a disk. The library stops an entry that outgrows its declared size. */
export async function unzip(archive: Buffer, limits: SkillLimits): Promise<SkillFile[]> {
  const files: SkillFile[] = [];
  let bytes = 0;
  try {
    const zip = await yauzl.fromBufferPromise(archive, { decodeStrings: false });
    if (zip.entryCount > limits.files.max * ENTRIES_A_FILE) throw limits.files.refusal;
    for await (const entry of zip.eachEntry()) {
      const path = pathOf(entry).replaceAll('\\', '/');
      const mode = entry.externalFileAttributes >>> 16;
      if (path.endsWith('/') || isClutter(path)) continue;
      if (yauzl.validateFileName(path)) throw wrongFile(path, 'leads out of the zip. Pack the folder again.');
      if ((mode & FILE_TYPE) === LINK) throw wrongFile(path, 'is a link. Pack the file that it points to instead.');
      if (entry.isEncrypted()) throw wrongFile(path, 'is encrypted. Pack the folder without a password.');
      if (files.length === limits.files.max) throw limits.files.refusal;
      // Entries can share their packed bytes, which would otherwise be unpacked over and over for free.
      bytes += Math.max(entry.uncompressedSize, entry.compressedSize);
      if (bytes > limits.bytes.max) throw limits.bytes.refusal;
      const content = await buffer(await zip.openReadStreamPromise(entry));
      if (crc32(content) !== entry.crc32) throw wrongFile(path, 'is damaged. Pack the folder again.');
      files.push({ path, executable: (mode & 0o100) !== 0, content });
    }
    return files;
  } catch (error) {
    if (error instanceof Refusal) throw error;
    throw new Refusal(
      'invalid_request',
      `files: the zip cannot be read (${shorten(messageOf(error), 200)}). Pack the folder again.`,
    );
  }
}
