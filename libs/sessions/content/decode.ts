import { encodingOf } from '#protocol';

/** Decodes UTF-8, or UTF-16 with a byte order mark, which Windows calls "Unicode". Undefined for anything else. */
export function decodeText(bytes: Buffer): string | undefined {
  try {
    const text = new TextDecoder(encodingOf(bytes), { fatal: true }).decode(bytes);
    return text.includes('\0') ? undefined : text;
  } catch {
    return undefined;
  }
}
