import type { ImagePart } from '#agent';
import { ApiError } from '#protocol';

const SIGNATURES: Record<string, RegExp> = {
  'image/png': /^89504e470d0a1a0a/,
  'image/jpeg': /^ffd8ff/,
  'image/gif': /^474946383[79]61/,
  'image/webp': /^52494646.{8}57454250/,
};

/** @param declared The media type that the client gave. A file or a URL goes by its bytes alone. */
export function imagePart(bytes: Buffer, declared: string | undefined, field: string): ImagePart {
  const start = bytes.toString('hex', 0, 12);
  const actual = Object.entries(SIGNATURES).find(([, signature]) => signature.test(start))?.[0];
  if (!actual || actual !== (declared ?? actual)) {
    const remedy = actual ? `Set media_type to ${actual}.` : 'Send a PNG, JPEG, GIF or WebP image.';
    throw new ApiError('invalid_request', `${field}: is not ${declared ?? 'an image'}. ${remedy}`);
  }
  return { type: 'image', mediaType: actual, data: bytes.toString('base64') };
}
