const isHighSurrogate = (unit: number): boolean => unit >= 0xd800 && unit <= 0xdbff;
const isLowSurrogate = (unit: number): boolean => unit >= 0xdc00 && unit <= 0xdfff;

/** The start of `text`: at most `limit` UTF-16 units, and never half a character. */
export function head(text: string, limit: number): string {
  if (text.length <= limit) return text;
  const end = Math.max(0, limit);
  return text.slice(0, isHighSurrogate(text.charCodeAt(end - 1)) ? end - 1 : end);
}

/** The end of `text`: at most `limit` UTF-16 units, and never half a character. */
export function tail(text: string, limit: number): string {
  if (text.length <= limit) return text;
  const start = text.length - Math.max(0, limit);
  return text.slice(isLowSurrogate(text.charCodeAt(start)) ? start + 1 : start);
}

/** `text` for a title or a message: at most `limit` long, ending in an ellipsis if it was cut. */
export function shorten(text: string, limit: number): string {
  return text.length <= limit ? text : `${head(text, limit - 1)}…`;
}

/**
 * The head and tail of `text` around a note that says how much is missing. The whole is at most `limit` long.
 * @param advice Where the rest can be found.
 */
export function elide(text: string, limit: number, advice = ''): string {
  if (text.length <= limit) return text;
  const note = (missing: number): string => `\n[… ${missing} characters left out${advice && `; ${advice}`} …]\n`;
  const room = limit - note(text.length).length;
  if (room <= 0) return shorten(text, limit);
  const start = head(text, Math.ceil(room / 2));
  const end = tail(text, Math.floor(room / 2));
  return start + note(text.length - start.length - end.length) + end;
}

/** Postgres stores neither NUL nor half a surrogate pair. They become ␀ and �, so that their place stays visible. */
export function storableText(text: string): string {
  return text.toWellFormed().replaceAll('\0', '␀');
}

/** A copy of a JSON value with `storableText` applied to every string and key. */
export function storable<T>(value: T): T;
export function storable(value: unknown): unknown {
  if (typeof value === 'string') return storableText(value);
  if (Array.isArray(value)) return value.map(storable);
  if (typeof value !== 'object' || value === null) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [storableText(key), storable(item)]));
}

/** The message of whatever was thrown. */
export function messageOf(error: unknown): string {
  if (error instanceof AggregateError && !error.message) return error.errors.map(messageOf).join('; ');
  return error instanceof Error ? error.message : String(error);
}

/** UTF-16 with a byte order mark is what Windows calls Unicode, and what PowerShell's `>` writes. */
export function encodingOf([first, second]: Uint8Array): 'utf-8' | 'utf-16le' | 'utf-16be' {
  if (first === 0xff && second === 0xfe) return 'utf-16le';
  return first === 0xfe && second === 0xff ? 'utf-16be' : 'utf-8';
}
