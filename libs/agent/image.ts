import { crc32 } from 'node:zlib';

export interface Image {
  mediaType: string;
  /** Width and height. Undefined if the file is cut short or damaged. */
  sides: [number, number] | undefined;
}

type Measure = (bytes: Buffer) => Image['sides'];

const png: Measure = (bytes) => {
  for (let at = 8; ;) {
    const end = at + 8 + bytes.readUInt32BE(at);
    if (bytes.readUInt32BE(end) !== crc32(bytes.subarray(at + 4, end))) return undefined;
    if (bytes.toString('latin1', at + 4, at + 8) === 'IEND') return [bytes.readUInt32BE(16), bytes.readUInt32BE(20)];
    at = end + 4;
  }
};

const gif: Measure = (bytes) =>
  bytes.includes('003b', -16, 'hex') ? [bytes.readUInt16LE(6), bytes.readUInt16LE(8)] : undefined;

const jpeg: Measure = (bytes) => {
  for (let at = 2; bytes[at] === 0xff;) {
    const marker = bytes.readUInt8(at + 1);
    const startsFrame = marker >= 0xc0 && marker <= 0xcf && ![0xc4, 0xc8, 0xcc].includes(marker);
    if (startsFrame) {
      return bytes.includes('ffd9', at, 'hex') ? [bytes.readUInt16BE(at + 7), bytes.readUInt16BE(at + 5)] : undefined;
    }
    at += marker === 0xff ? 1 : 2 + bytes.readUInt16BE(at + 2);
  }
  return undefined;
};

const webp: Measure = (bytes) => {
  if (bytes.length < bytes.readUInt32LE(4) + 8) return undefined;
  switch (bytes.toString('latin1', 12, 16)) {
    case 'VP8 ':
      return [bytes.readUInt16LE(26) & 0x3fff, bytes.readUInt16LE(28) & 0x3fff];
    case 'VP8L':
      return [(bytes.readUInt32LE(21) & 0x3fff) + 1, ((bytes.readUInt32LE(21) >> 14) & 0x3fff) + 1];
    case 'VP8X':
      return [bytes.readUIntLE(24, 3) + 1, bytes.readUIntLE(27, 3) + 1];
    default:
      return undefined;
  }
};

const FORMATS: [mediaType: string, startInHex: RegExp, measure: Measure][] = [
  ['image/png', /^89504e470d0a1a0a/, png],
  ['image/jpeg', /^ffd8ff/, jpeg],
  ['image/gif', /^474946383[79]61/, gif],
  ['image/webp', /^52494646.{8}57454250/, webp],
];

/** Goes by the content, not the name: a provider refuses the whole conversation over one image that is not as labelled. */
export function recogniseImage(bytes: Buffer): Image | undefined {
  const format = FORMATS.find(([, start]) => start.test(bytes.toString('hex', 0, 12)));
  if (!format) return undefined;
  const [mediaType, , measure] = format;
  try {
    const sides = measure(bytes);
    return { mediaType, sides: sides?.includes(0) ? undefined : sides };
  } catch {
    // The header points past the end of the file.
    return { mediaType, sides: undefined };
  }
}
