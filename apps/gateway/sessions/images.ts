import { Refusal, type ContentBlock } from '#protocol';

const SIGNATURES: Record<string, RegExp> = {
  'image/png': /^89504e470d0a1a0a/,
  'image/jpeg': /^ffd8ff/,
  'image/gif': /^474946383[79]61/,
  'image/webp': /^52494646.{8}57454250/,
};

/** The block with its image checked, and in the one spelling of base64 that every provider takes. */
export function checkImage(block: ContentBlock, field: string, maxBytes: number): ContentBlock {
  if (block.type !== 'image') return block;
  const { data, media_type } = block.source;
  if (/[^A-Za-z0-9+/_=\s-]/.test(data)) {
    throw new Refusal(
      'invalid_request',
      `${field}.source.data: is not base64. Send the encoded bytes alone, with no "data:" prefix.`,
    );
  }
  const bytes = Buffer.from(data, 'base64');
  if (bytes.length > maxBytes) {
    throw new Refusal(
      'too_large',
      `${field}: has ${bytes.length} bytes, and an image may have ${maxBytes} (PADDOCK_MAX_IMAGE_BYTES). Scale it down.`,
    );
  }
  const start = bytes.subarray(0, 12).toString('hex');
  const actual = Object.entries(SIGNATURES).find(([, signature]) => signature.test(start))?.[0];
  if (actual !== media_type) {
    const remedy = actual ? `Set media_type to ${actual}.` : 'Send a PNG, JPEG, GIF or WebP image.';
    throw new Refusal('invalid_request', `${field}.source.data: is not ${media_type}. ${remedy}`);
  }
  return { ...block, source: { ...block.source, data: bytes.toString('base64') } };
}
