import { z } from 'zod';
import { unsupportedType } from './fields.ts';

export const TextBlock = z.strictObject({ type: z.literal('text'), text: z.string() });
export type TextBlock = z.infer<typeof TextBlock>;

const Base64Source = z.strictObject({ type: z.literal('base64'), media_type: z.string(), data: z.string() });

export const ContentBlock = z.discriminatedUnion('type', [
  TextBlock,
  z.object({ type: z.literal('image'), source: Base64Source }),
]);
export type ContentBlock = z.infer<typeof ContentBlock>;

const AS_BASE64 = 'send the image itself, with source.type "base64"';

export const ContentParams = z.discriminatedUnion('type', [
  TextBlock,
  z.strictObject({
    type: z.literal('image'),
    source: z.discriminatedUnion('type', [
      Base64Source.extend({ media_type: z.enum(['image/png', 'image/jpeg', 'image/gif', 'image/webp']) }),
      unsupportedType('url', AS_BASE64),
      unsupportedType('file', AS_BASE64),
    ]),
  }),
  unsupportedType('document', 'messages take text and images'),
  unsupportedType('redacted', 'messages take text and images'),
]);

export type ContentParams = z.infer<typeof ContentParams>;

export const textOf = (content: readonly ContentBlock[]): string =>
  content.flatMap((block) => (block.type === 'text' ? block.text : [])).join('\n');
