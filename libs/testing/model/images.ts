import { inflateSync } from 'node:zlib';
import type { SeenImage } from './request.ts';

/** A PNG of one pixel, in base64. */
export const PIXEL_PNG =
  'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==';

/** Whether the data is a whole image of the type that it claims. Only a PNG's pixels are really unpacked. */
export function decodes({ mediaType, data }: SeenImage): boolean {
  const bytes = Buffer.from(data, 'base64');
  if (bytes.toString('base64') !== data) return false;
  const has = (mark: string, offset = 0): boolean => bytes.toString('latin1', offset, offset + mark.length) === mark;
  switch (mediaType) {
    case 'image/png':
      return has('\x89PNG\r\n\x1a\n') && has('IHDR', 12) && pngUnpacks(bytes);
    case 'image/jpeg':
      return has('\xff\xd8\xff') && bytes.includes('\xff\xd9', 0, 'latin1');
    case 'image/gif':
      return has('GIF8') && has(';', bytes.length - 1);
    case 'image/webp':
      return has('RIFF') && has('WEBP', 8) && bytes.readUInt32LE(4) + 8 <= bytes.length;
    default:
      return false;
  }
}

function pngUnpacks(bytes: Buffer): boolean {
  const pixels: Buffer[] = [];
  try {
    for (let offset = 8; ;) {
      const end = offset + 8 + bytes.readUInt32BE(offset);
      const type = bytes.toString('latin1', offset + 4, offset + 8);
      if (type === 'IEND') return inflateSync(Buffer.concat(pixels)).length > 0;
      if (type === 'IDAT') pixels.push(bytes.subarray(offset + 8, end));
      offset = end + 4;
    }
  } catch {
    return false;
  }
}
