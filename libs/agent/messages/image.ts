import { crc32 } from 'node:zlib';
import { imageDimensionsFromData } from 'image-dimensions';

export interface Image {
  mediaType: string;
  /** Width and height. Undefined if the file is cut short or damaged. */
  sides: [number, number] | undefined;
}

function pngEnd(bytes: Buffer): number {
  for (let at = 8, end; at + 12 <= bytes.length; at = end + 4) {
    end = at + 8 + bytes.readUInt32BE(at);
    if (end + 4 > bytes.length || bytes.readUInt32BE(end) !== crc32(bytes.subarray(at + 4, end))) break;
    if (bytes.toString('latin1', at + 4, at + 8) === 'IEND') return end;
  }
  return -1;
}

/** The library reads only headers, so `findEnd` checks that the image is whole. It returns -1 if there is no end. */
const FORMATS: [mediaType: string, startInHex: RegExp, findEnd: (bytes: Buffer) => number][] = [
  ['image/png', /^89504e470d0a1a0a/, pngEnd],
  ['image/jpeg', /^ffd8ff/, (bytes) => bytes.lastIndexOf('ffd9', undefined, 'hex')],
  ['image/gif', /^474946383[79]61/, (bytes) => bytes.indexOf('003b', -16, 'hex')],
  ['image/webp', /^52494646.{8}57454250/, (bytes) => (bytes.length < bytes.readUInt32LE(4) + 8 ? -1 : bytes.length)],
];

/** Goes by the content, not the name: a provider refuses the whole conversation over one image that is not as labelled. */
export function recogniseImage(bytes: Buffer): Image | undefined {
  const format = FORMATS.find(([, start]) => start.test(bytes.toString('hex', 0, 12)));
  if (!format) return undefined;
  const [mediaType, , findEnd] = format;
  // The header must come before the end, since a JPEG's thumbnail has an end marker of its own.
  const size = imageDimensionsFromData(bytes.subarray(0, Math.max(0, findEnd(bytes))));
  return { mediaType, sides: size?.width && size.height ? [size.width, size.height] : undefined };
}
