import { createReadStream } from 'node:fs';
import { messageOf } from '#protocol';
import { Mistake } from './mistake.ts';

const MAX_BYTES = 32 * 1024 * 1024;

export const nameOf = (path: string): string => (path === '-' ? 'stdin' : path);

/** A file, or stdin for `-`. It is UTF-8, or UTF-16 with a byte order mark, which PowerShell's `>` writes. */
export async function readText(path: string): Promise<string> {
  const bytes = await readBytes(path).catch((error: unknown) => {
    throw new Mistake(`Cannot read ${nameOf(path)}: ${messageOf(error)}.`);
  });
  const encoding = { fffe: 'utf-16le', feff: 'utf-16be' }[bytes.toString('hex', 0, 2)] ?? 'utf-8';
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    const [before = ''] = new TextDecoder(encoding).decode(bytes).split('\ufffd', 1);
    throw new Mistake(`${nameOf(path)}:${before.split('\n').length}: is not UTF-8 text. Save it as UTF-8.`);
  }
}

async function readBytes(path: string): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  const stream: AsyncIterable<Buffer> = path === '-' ? process.stdin : createReadStream(path);
  for await (const chunk of stream) {
    if ((size += chunk.length) > MAX_BYTES) throw new Error('it is larger than 32 MB');
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

/** A task or a message, from the command's arguments or, for `-`, from stdin. */
export async function readMessage(words: string[]): Promise<string> {
  const given = words.join(' ');
  const text = given === '-' ? await readText('-') : given;
  if (!text.trim()) throw new Mistake('The message is empty. Say what the agent should do.');
  return text;
}
