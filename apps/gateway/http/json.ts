import { ApiError, invalidRequest, messageOf, storable } from '#protocol';

/** A value costs far more to parse and validate than its few bytes suggest, so a limit on bytes is not enough. */
export const MAX_JSON_VALUES = 50_000;
/** The most fields in one object. Validation stops at a list's first error, but it goes through a whole map. */
const MAX_FIELDS = 2000;

const QUOTE = 0x22;
const COMMA = 0x2c;
const COLON = 0x3a;
const BACKSLASH = 0x5c;
const [OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT] = [0x5b, 0x5d, 0x7b, 0x7d];

const utf8 = new TextDecoder('utf-8', { fatal: true });

/** Reads JSON from a client. Limits are checked as the chunks arrive, and input over a limit is never kept or parsed. */
export class JsonReader {
  private chunks: Buffer[] = [];
  private error: ApiError | undefined;
  private values = 0;
  /** How many fields each open list or object has had. */
  private readonly open: number[] = [];
  private inString = false;
  private escaped = false;

  /** @param subject Names the input in error messages. */
  constructor(
    private readonly maxDepth: number,
    private readonly subject: string,
  ) {}

  write(chunk: Buffer): void {
    this.error ??= this.measure(chunk);
    if (this.error) this.chunks = [];
    else if (chunk.length > 0) this.chunks.push(chunk);
  }

  /** Returns the value, with its text made storable in Postgres, or undefined if there was no input. */
  end(): unknown {
    if (this.error) throw this.error;
    const [first, ...rest] = this.chunks;
    if (!first) return undefined;
    const value = this.parse(rest.length > 0 ? Buffer.concat(this.chunks.splice(0)) : first);
    // The schemas would drop such a key silently.
    if (hasKey(value, '__proto__')) throw this.invalid('may not have "__proto__" as a key. Rename it.');
    return storable(value);
  }

  private parse(bytes: Buffer): unknown {
    try {
      return JSON.parse(utf8.decode(bytes));
    } catch (error) {
      // V8 quotes the text around the error, which could be a provider's key.
      const cause = messageOf(error).replace(/, (\.\.\.)?".*is not valid JSON$/s, '');
      throw this.invalid(`is not valid JSON in UTF-8 (${cause}).`);
    }
  }

  /** Counts commas and opening brackets, because one of those precedes every value but the outermost. */
  private measure(chunk: Buffer): ApiError | undefined {
    for (let at = 0; at < chunk.length; at++) {
      if (this.inString) {
        at = this.endOfString(chunk, at);
        continue;
      }
      const byte = chunk[at];
      if (byte === QUOTE) this.inString = true;
      else if (byte === CLOSE_LIST || byte === CLOSE_OBJECT) this.open.pop();
      else if (byte === COLON) {
        const fields = (this.open.pop() ?? 0) + 1;
        if (fields > MAX_FIELDS) return this.tooMany(`${MAX_FIELDS} fields in one object`);
        this.open.push(fields);
      } else if (byte === COMMA || byte === OPEN_LIST || byte === OPEN_OBJECT) {
        if (byte !== COMMA && this.open.push(0) > this.maxDepth)
          return this.invalid(`nests deeper than ${this.maxDepth} levels (PADDOCK_MAX_JSON_DEPTH). Flatten it.`);
        if (++this.values > MAX_JSON_VALUES) return this.tooMany(`${MAX_JSON_VALUES} values`);
      }
    }
    return undefined;
  }

  /** The offset at which the open string, or else the chunk, ends. A chunk in the middle of base64 is skipped at once. */
  private endOfString(chunk: Buffer, from: number): number {
    if (from === 0 && !this.escaped && !chunk.includes(QUOTE) && chunk.at(-1) !== BACKSLASH) return chunk.length;
    let at = this.escaped ? from + 1 : from;
    while (at < chunk.length && chunk[at] !== QUOTE) at += chunk[at] === BACKSLASH ? 2 : 1;
    this.escaped = at > chunk.length;
    this.inString = at >= chunk.length;
    return at;
  }

  private tooMany(limit: string): ApiError {
    return new ApiError('too_large', `${this.subject}: has more than ${limit}. Send fewer at once.`);
  }

  private invalid(problem: string): ApiError {
    return invalidRequest(`${this.subject}: ${problem}`);
  }
}

function hasKey(value: unknown, key: string): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return Object.hasOwn(value, key) || Object.values(value).some((item) => hasKey(item, key));
}

export function readFrame(bytes: Buffer, maxDepth: number): unknown {
  const reader = new JsonReader(maxDepth, 'frame');
  reader.write(bytes);
  return reader.end();
}
