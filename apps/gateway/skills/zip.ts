import { crc32 } from 'node:zlib';
import type { SkillFile } from '#store';

const VERSION = 20;
const MADE_ON_UNIX = 0x0300;
const NAMES_IN_UTF8 = 0x0800;
const FIRST_DAY_OF_1980 = 0x21;

function numbers(width: 2 | 4, ...values: number[]): Buffer {
  const bytes = Buffer.alloc(width * values.length);
  for (const [index, value] of values.entries()) bytes.writeUIntLE(value, index * width, width);
  return bytes;
}

/** A zip of one folder, without compression. A skill's limits keep it far below those of the format. */
export async function* zip(folder: string, files: AsyncIterable<SkillFile> | SkillFile[]): AsyncGenerator<Buffer> {
  const directory: Buffer[] = [];
  let offset = 0;
  for await (const { path, executable, content } of files) {
    const name = Buffer.from(`${folder}/${path}`);
    const facts = Buffer.concat([
      numbers(2, VERSION, NAMES_IN_UTF8, 0, 0, FIRST_DAY_OF_1980),
      numbers(4, crc32(content), content.length, content.length),
      numbers(2, name.length, 0),
    ]);
    const mode = executable ? 0o100755 : 0o100644;
    directory.push(
      Buffer.concat([
        numbers(4, 0x02014b50),
        numbers(2, MADE_ON_UNIX + VERSION),
        facts,
        numbers(2, 0, 0, 0, 0, mode),
        numbers(4, offset),
        name,
      ]),
    );
    const entry = Buffer.concat([numbers(4, 0x04034b50), facts, name, content]);
    offset += entry.length;
    yield entry;
  }
  const listing = Buffer.concat(directory);
  const end = [
    numbers(4, 0x06054b50),
    numbers(2, 0, 0, directory.length, directory.length),
    numbers(4, listing.length, offset),
    numbers(2, 0),
  ];
  yield Buffer.concat([listing, ...end]);
}
