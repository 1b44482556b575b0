import { isUtf8 } from 'node:buffer';
import { encodingOf } from '#protocol';

export interface DecodedText {
  /** Without the byte-order mark. */
  text: string;
  encoding: 'utf-8' | 'utf-16le' | 'utf-16be';
  /** Whether it begins with a byte-order mark. */
  marked: boolean;
  /** False if some bytes could not be decoded, so that the text lacks them. */
  valid: boolean;
  /** Turns text back into bytes of the same encoding, with the same mark. */
  encode(text: string): Buffer;
}

/** The most UTF-8 bytes for one UTF-16 code unit. */
export const MAX_BYTES_PER_CHAR = 3;
const MARK = '\uFEFF';

function toBytes(text: string, encoding: DecodedText['encoding']): Buffer {
  if (encoding === 'utf-8') return Buffer.from(text);
  const bytes = Buffer.from(text.toWellFormed(), 'utf16le');
  return encoding === 'utf-16be' ? bytes.swap16() : bytes;
}

/** UTF-8, or UTF-16 with a byte-order mark. Invalid bytes become U+FFFD. Undefined for a binary file. */
export function decode(bytes: Buffer): DecodedText | undefined {
  const encoding = encodingOf(bytes);
  const whole = new TextDecoder(encoding, { ignoreBOM: true }).decode(bytes);
  if (whole.includes('\0')) return undefined;
  const mark = whole.startsWith(MARK) ? MARK : '';
  const valid = encoding === 'utf-8' ? isUtf8(bytes) : toBytes(whole, encoding).equals(bytes);
  return {
    text: whole.slice(mark.length),
    encoding,
    marked: mark !== '',
    valid,
    encode: (text) => toBytes(mark + text, encoding),
  };
}

/** What ends a line besides LF. A lone CR does so only in a text with no LF at all. */
export const otherLineBreak = (text: string): string => (text.includes('\n') ? '\r\n' : '\r');

export function hexPreview(bytes: Buffer): string {
  return [...bytes.subarray(0, 16)].map((byte) => byte.toString(16).padStart(2, '0')).join(' ');
}
