import { crc32, deflateSync, inflateSync } from 'node:zlib';
import { rejectUnless, RejectedRequest, type SeenImage } from './request.ts';

/** A PNG of one pixel, in base64. */
export const PIXEL_PNG =
  'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==';

/** A PNG of any size. With `noise`, its pixels are as hard to compress as a photograph's, and differ for each seed. */
export function pngOf(width: number, height: number, noise = 0): Buffer {
  const row = 1 + width * 3;
  const pixels = Buffer.alloc(row * height);
  for (let at = 0, random = noise; noise > 0 && at < pixels.length; at++) {
    random = (Math.imul(random, 1_664_525) + 1_013_904_223) >>> 0;
    if (at % row > 0) pixels[at] = random >>> 24;
  }
  const number = (value: number): Buffer => Buffer.from(value.toString(16).padStart(8, '0'), 'hex');
  const chunk = (type: string, data: Buffer): Buffer[] => {
    const body = Buffer.concat([Buffer.from(type), data]);
    return [number(data.length), body, number(crc32(body))];
  };
  return Buffer.concat([
    Buffer.from('89504e470d0a1a0a', 'hex'),
    ...chunk('IHDR', Buffer.concat([number(width), number(height), Buffer.from([8, 2, 0, 0, 0])])),
    ...chunk('IDAT', deflateSync(pixels, { level: 1 })),
    ...chunk('IEND', Buffer.alloc(0)),
  ]);
}

/** The width and height of a PNG or a JPEG. */
export function sidesOf({ mediaType, data }: SeenImage): number[] {
  const bytes = Buffer.from(data, 'base64');
  if (mediaType === 'image/png') return [bytes.readUInt32BE(16), bytes.readUInt32BE(20)];
  let at = 2;
  while (![0xffc0, 0xffc1, 0xffc2].includes(bytes.readUInt16BE(at))) at += 2 + bytes.readUInt16BE(at + 2);
  return [bytes.readUInt16BE(at + 7), bytes.readUInt16BE(at + 5)];
}

/** Checks Anthropic's limits on images, and Bedrock's 20 MB for a request. Gemini takes no GIF, and xAI takes no WebP. */
export function checkImages(images: SeenImage[]): void {
  rejectUnless(images.length <= 100, `messages: too many images: ${images.length} > 100`);
  const maxSide = images.length > 20 ? 2000 : 8000;
  for (const image of images) {
    rejectUnless(/^image\/(png|jpeg)$/.test(image.mediaType), `messages: Unsupported MIME type: ${image.mediaType}`);
    rejectUnless(image.data.length <= 5 * 2 ** 20, 'messages: image exceeds 5 MB maximum');
    rejectUnless(decodes(image), 'messages: Could not process image');
    rejectUnless(
      Math.max(...sidesOf(image)) <= maxSide,
      `messages: image dimensions exceed max allowed size: ${maxSide} pixels`,
    );
  }
  if (images.reduce((total, { data }) => total + data.length, 0) > 20_000_000)
    throw new RejectedRequest('Request exceeds the maximum allowed number of bytes.', 413);
}

/** Whether the data is a whole image of the type that it claims. Only a PNG's pixels are really unpacked. */
function decodes({ mediaType, data }: SeenImage): boolean {
  const bytes = Buffer.from(data, 'base64');
  if (bytes.toString('base64') !== data) return false;
  const has = (mark: string, offset = 0): boolean => bytes.toString('latin1', offset, offset + mark.length) === mark;
  switch (mediaType) {
    case 'image/png':
      return has('\x89PNG\r\n\x1a\n') && has('IHDR', 12) && pngUnpacks(bytes);
    case 'image/jpeg':
      return has('\xff\xd8\xff') && bytes.includes('\xff\xd9', 0, 'latin1');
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
