// Reads the server name out of a TLS ClientHello (RFC 8446, section 4.1.2), without taking part in the handshake.
import { Transform } from 'node:stream';
import { DeniedError } from './messages.ts';

export const TLS_HANDSHAKE = 0x16;
const RECORD_HEADER_BYTES = 5;
const MESSAGE_HEADER_BYTES = 4;
const VERSION_AND_RANDOM_BYTES = 34;
const SERVER_NAME_EXTENSION = 0;
const MAX_HELLO_BYTES = 32 * 1024;

/** Splits off a field that begins with its length. Throws if the bytes end too early. */
function field(bytes: Buffer, lengthBytes: number): [content: Buffer, rest: Buffer] {
  const end = lengthBytes + bytes.readUIntBE(0, lengthBytes);
  if (end > bytes.length) throw new RangeError('A field is cut short.');
  return [bytes.subarray(lengthBytes, end), bytes.subarray(end)];
}

/** The body of the first handshake message, which a client may spread over many records. Null until it is whole. */
function firstMessage(received: Buffer): Buffer | null {
  const fragments: Buffer[] = [];
  for (let at = 0; at + RECORD_HEADER_BYTES <= received.length && received[at] === TLS_HANDSHAKE;) {
    const end = at + RECORD_HEADER_BYTES + received.readUInt16BE(at + 3);
    fragments.push(received.subarray(at + RECORD_HEADER_BYTES, end));
    at = end;
  }
  const message = Buffer.concat(fragments);
  const end = message.length < MESSAGE_HEADER_BYTES ? Infinity : MESSAGE_HEADER_BYTES + message.readUIntBE(1, 3);
  return end <= message.length ? message.subarray(MESSAGE_HEADER_BYTES, end) : null;
}

function serverNamesIn(hello: Buffer): string[] {
  // The session id, the cipher suites and the compression methods come before the extensions.
  const last = [1, 2, 1].reduce((rest, bytes) => field(rest, bytes)[1], hello.subarray(VERSION_AND_RANDOM_BYTES));
  const names: string[] = [];
  let extensions = last.length > 0 ? field(last, 2)[0] : last;
  while (extensions.length > 0) {
    const [content, rest] = field(extensions.subarray(2), 2);
    let list = extensions.readUInt16BE(0) === SERVER_NAME_EXTENSION ? field(content, 2)[0] : null;
    while (list?.length) {
      const [name, others] = field(list.subarray(1), 2);
      names.push(name.toString('latin1'));
      list = others;
    }
    extensions = rest;
  }
  return names;
}

/** The names that a connection's first bytes ask for: none if they are not TLS, and null if more bytes are needed. */
function serverNames(received: Buffer, chunks: number): string[] | null {
  if (received[0] !== TLS_HANDSHAKE) return [];
  try {
    const hello = firstMessage(received);
    if (hello) return serverNamesIn(hello);
    // The bytes are read again with each chunk, so the number of chunks is bounded too.
    if (received.length <= MAX_HELLO_BYTES && chunks < 100) return null;
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
  }
  throw new DeniedError({ cause: 'request', reason: 'The TLS handshake in the tunnel is malformed.' });
}

/** Passes on a client's bytes once `check`, which throws to refuse, has seen each server name in its ClientHello. */
export function checkServerName(check: (name: string) => void): Transform {
  let held: Buffer[] | null = [];
  return new Transform({
    transform(chunk: Buffer, _encoding, done) {
      if (!held) return done(null, chunk);
      held.push(chunk);
      const received = Buffer.concat(held);
      try {
        const names = serverNames(received, held.length);
        if (!names) return done();
        for (const name of names) check(name);
      } catch (error) {
        return done(error as Error);
      }
      held = null;
      done(null, received);
    },
  });
}
