import { z } from 'zod';
import { Id, unsupportedType } from './fields.ts';

export const TextBlock = z.strictObject({ type: z.literal('text'), text: z.string() });
export type TextBlock = z.infer<typeof TextBlock>;

const Base64Source = z.strictObject({ type: z.literal('base64'), media_type: z.string(), data: z.string() });
const TextSource = z.strictObject({ type: z.literal('text'), media_type: z.literal('text/plain'), data: z.string() });
const FileSource = z.strictObject({ type: z.literal('file'), file_id: Id });
const NoUrl = unsupportedType('url', 'upload it to /v1/files, or ask the agent to fetch it');

const document = {
  type: z.literal('document'),
  title: z.string().max(500).nullish(),
  context: z.string().nullish(),
};

export const ContentBlock = z.discriminatedUnion('type', [
  TextBlock,
  z.object({ type: z.literal('image'), source: z.discriminatedUnion('type', [Base64Source, FileSource]) }),
  z.object({ ...document, source: z.discriminatedUnion('type', [Base64Source, TextSource, FileSource]) }),
]);
export type ContentBlock = z.infer<typeof ContentBlock>;

export const ContentParams = z.discriminatedUnion('type', [
  TextBlock,
  z.strictObject({
    type: z.literal('image'),
    source: z.discriminatedUnion('type', [
      Base64Source.extend({ media_type: z.enum(['image/png', 'image/jpeg', 'image/gif', 'image/webp']) }),
      FileSource,
      NoUrl,
    ]),
  }),
  z.strictObject({ ...document, source: z.discriminatedUnion('type', [Base64Source, TextSource, FileSource, NoUrl]) }),
  unsupportedType('redacted', 'messages take text, images and documents'),
]);

export type ContentParams = z.infer<typeof ContentParams>;

export const textOf = (content: readonly ContentBlock[]): string =>
  content.flatMap((block) => (block.type === 'text' ? block.text : [])).join('\n');
