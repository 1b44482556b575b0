import type { IncomingMessage } from 'node:http';
import { finished, Readable } from 'node:stream';
import { Busboy, type BusboyInstance } from '@fastify/busboy';
import { ApiError, invalidRequest, messageOf, shorten, storableText } from '#protocol';

const MAX_FIELDS = 10;
const MAX_FIELD_BYTES = 4096;
/** Room for a part's boundary and headers. */
const PART_OVERHEAD_BYTES = 8192;

export interface FormFile {
  /** The name as the client sent it, including any folders. It may be empty. */
  filename: string;
  mediaType: string;
  content: AsyncIterable<Buffer>;
}

export interface FormLimits {
  /** The field that holds the files. The official clients add `[]` to the name of a list. */
  field: string;
  files: { max: number; error: ApiError };
  /** The limit for all files together. */
  bytes: { max: number; error: ApiError };
}

const malformed = (cause: unknown): ApiError =>
  invalidRequest(`body: is not a whole multipart/form-data form (${shorten(messageOf(cause), 100)}).`);

function parserFor(request: IncomingMessage, { field, files }: FormLimits): BusboyInstance {
  const type = request.headers['content-type'] ?? '';
  if (!/^multipart\/form-data/i.test(type))
    throw invalidRequest(`body: must be multipart/form-data, as from curl -F ${field}=@PATH.`);
  try {
    return Busboy({
      headers: { 'content-type': type },
      preservePath: true,
      isPartAFile: (name) => name === field || name === `${field}[]`,
      limits: { parts: files.max + MAX_FIELDS + 1, files: files.max, fields: MAX_FIELDS, fieldSize: MAX_FIELD_BYTES },
    });
  } catch (error) {
    throw malformed(error);
  }
}

/**
 * Passes each file to `take` as it arrives, and resolves with the other fields. `take` must read a file to its end, and
 * its speed limits the client's.
 */
export async function readForm(
  request: IncomingMessage,
  limits: FormLimits,
  take: (file: FormFile) => Promise<void>,
): Promise<Record<string, string>> {
  const { field, files, bytes } = limits;
  const parser = parserFor(request, limits);
  if (Number(request.headers['content-length']) > bytes.max + (files.max + MAX_FIELDS) * PART_OVERHEAD_BYTES)
    throw bytes.error;

  const fields = new Map<string, string>();
  const arrived = new Readable({ objectMode: true, read: () => undefined });
  const streams = [arrived];
  const fail = (error: ApiError): void => streams.forEach((stream) => stream.destroy(error));
  let total = 0;
  async function* counted(stream: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
    for await (const chunk of stream) {
      if ((total += chunk.length) > bytes.max) throw bytes.error;
      yield chunk;
    }
  }

  parser.on('file', (_name, stream, filename: string | undefined, _encoding, mediaType) => {
    // Without a listener, a stream that fails before `take` reads it would crash the process.
    streams.push(stream.on('error', () => undefined));
    arrived.push({ filename: storableText(filename ?? ''), mediaType, content: counted(stream) } satisfies FormFile);
  });
  parser.on('field', (name: string | undefined, value, _nameCut, valueCut) => {
    const shown = shorten(storableText(name ?? ''), 100);
    if (valueCut) fail(invalidRequest(`${shown}: is too long. Files go in the field "${field}".`));
    if (fields.has(shown)) fail(invalidRequest(`${shown}: is given twice.`));
    fields.set(shown, storableText(value));
  });
  parser.on('filesLimit', () => fail(files.error));
  parser.on('fieldsLimit', () => fail(invalidRequest(`body: has more than ${MAX_FIELDS} fields.`)));
  parser.on('partsLimit', () => fail(malformed('it has parts that are neither files nor fields')));
  parser.on('error', (error) => fail(malformed(error)));
  parser.on('finish', () => arrived.push(null));
  const stopWatching = finished(request, (error) => error && fail(malformed(error)));

  try {
    request.pipe(parser);
    for await (const file of arrived) await take(file as FormFile);
    return Object.fromEntries(fields);
  } finally {
    stopWatching();
    // The rest is read and dropped, because many clients read the reply only after they have sent everything.
    request.unpipe(parser).resume();
  }
}
