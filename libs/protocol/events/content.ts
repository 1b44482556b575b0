import { z } from 'zod';
import { httpUrl, Id, unsupportedType } from '../common/fields.ts';

export const TextBlock = z.strictObject({ type: z.literal('text'), text: z.string() });
export type TextBlock = z.infer<typeof TextBlock>;

export const ImageMediaType = z.enum(['image/png', 'image/jpeg', 'image/gif', 'image/webp']);

const Base64Source = z.strictObject({ type: z.literal('base64'), media_type: z.string(), data: z.string() });
const TextSource = z.strictObject({ type: z.literal('text'), media_type: z.literal('text/plain'), data: z.string() });
const FileSource = z.strictObject({ type: z.literal('file'), file_id: Id });
const UrlSource = z.strictObject({
  type: z.literal('url'),
  url: httpUrl(8192, {
    invalid: 'must be an http:// or https:// URL',
    credentials: 'must hold no user or password',
  }).describe('Fetched once, when the message is sent.'),
});

const document = {
  type: z.literal('document'),
  title: z.string().max(500).nullish(),
  context: z.string().nullish(),
  source: z.discriminatedUnion('type', [Base64Source, TextSource, FileSource, UrlSource]),
};

export const ContentBlock = z.discriminatedUnion('type', [
  TextBlock,
  z.object({ type: z.literal('image'), source: z.discriminatedUnion('type', [Base64Source, FileSource, UrlSource]) }),
  z.object(document),
]);
export type ContentBlock = z.infer<typeof ContentBlock>;

export const ContentParams = z.discriminatedUnion('type', [
  TextBlock,
  z.strictObject({
    type: z.literal('image'),
    source: z.discriminatedUnion('type', [Base64Source.extend({ media_type: ImageMediaType }), FileSource, UrlSource]),
  }),
  z.strictObject(document),
  unsupportedType('redacted', 'messages take text, images and documents'),
]);

export type ContentParams = z.infer<typeof ContentParams>;

export const textOf = (content: readonly ContentBlock[]): string =>
  content.flatMap((block) => (block.type === 'text' ? block.text : [])).join('\n');
