import { encodingOf } from '#protocol';

/** UTF-8, or UTF-16 after a byte order mark, as Windows saves "Unicode". Undefined for anything else. */
export function decodeText(bytes: Buffer): string | undefined {
  try {
    const text = new TextDecoder(encodingOf(bytes), { fatal: true }).decode(bytes);
    return text.includes('\0') ? undefined : text;
  } catch {
    return undefined;
  }
}
