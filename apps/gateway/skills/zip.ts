import type { PassThrough } from 'node:stream';
import { ZipFile } from 'yazl';
import type { SkillFile } from '#store';

/** A fixed date makes the same files give the same bytes. */
const ENTRY_OPTIONS = { compress: false, mtime: new Date(1980, 0, 1), forceDosTimestamp: true };

/** Streams a zip of one folder. The next file is read only when the consumer asks for more. */
export async function* zip(folder: string, files: AsyncIterable<SkillFile> | SkillFile[]): AsyncGenerator<Buffer> {
  const archive = new ZipFile();
  const output = archive.outputStream as PassThrough;
  for await (const { path, executable, content } of files) {
    archive.addBuffer(content, `${folder}/${path}`, { ...ENTRY_OPTIONS, mode: executable ? 0o100755 : 0o100644 });
    while (output.readableLength > 0) yield output.read();
  }
  archive.end();
  yield* output;
}
