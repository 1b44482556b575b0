import { Readable, Writable } from 'node:stream';
import { DEFAULT_MAX_MESSAGE_BYTES, ndJsonStream, RequestError, type Stream } from '@agentclientprotocol/sdk';

const LF = 0x0a;
const HEAD_BYTES = 1024;
const LEADING_ID = /^\s*\{(?:\s*"\w+"\s*:\s*"[^"\\]*"\s*,)*\s*"id"\s*:\s*(?:(-?\d+)\s*,|"([^"\\]*)")/;

/** The SDK disconnects on an oversized frame, so those are answered here and never reach it. */
export function stdio(): Stream {
  const frames = Readable.from(framesWithin(DEFAULT_MAX_MESSAGE_BYTES, process.stdin, refuse));
  return ndJsonStream(Writable.toWeb(process.stdout), Readable.toWeb(frames) as ReadableStream<Uint8Array>);
}

/** Yields whole lines. A line that is too long is never buffered whole: it is dropped, and `oversized` gets its start. */
async function* framesWithin(
  maxBytes: number,
  input: AsyncIterable<Buffer>,
  oversized: (head: string) => void,
): AsyncGenerator<Buffer> {
  let pieces: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of input) {
    for (let start = 0; start < chunk.length;) {
      const found = chunk.indexOf(LF, start);
      const end = found === -1 ? chunk.length : found;
      if (bytes <= maxBytes) {
        pieces.push(chunk.subarray(start, end + 1));
        bytes += end - start;
        if (bytes > maxBytes) oversized(Buffer.concat(pieces.splice(0), HEAD_BYTES).toString());
      }
      start = end + 1;
      if (found === -1) continue;
      if (pieces.length > 0) yield Buffer.concat(pieces);
      pieces = [];
      bytes = 0;
    }
  }
  if (pieces.length > 0) yield Buffer.concat(pieces);
}

/** Answers an oversized frame, with its id if that is near its start. Without the id, the editor would wait for ever. */
function refuse(head: string): void {
  const [, number, text = null] = (head.includes('"method"') && LEADING_ID.exec(head)) || [];
  const why = `the frame is over ${DEFAULT_MAX_MESSAGE_BYTES / 2 ** 20} MiB, and was dropped. Attach less.`;
  const error = RequestError.invalidRequest(undefined, why).toErrorResponse();
  process.stdout.write(`${JSON.stringify({ jsonrpc: '2.0', id: number ? Number(number) : text, error })}\n`);
}
