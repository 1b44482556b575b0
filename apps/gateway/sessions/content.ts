import { buffer } from 'node:stream/consumers';
import type { ContentPart, Private } from '#agent';
import { found, Refusal, type ContentBlock, type ContentParams } from '#protocol';
import type { Settings } from '#settings';
import { contentOf, type TenantTx } from '#store';
import { documentParts } from './documents.ts';
import { imagePart } from './images.ts';

type Attachment = Exclude<ContentBlock, { type: 'text' }>;

const LIMITS = {
  image: { setting: 'PADDOCK_MAX_IMAGE_BYTES', noun: 'an image', remedy: 'Scale it down.' },
  document: { setting: 'PADDOCK_MAX_DOCUMENT_BYTES', noun: 'a document', remedy: 'Mount it as a resource instead.' },
} as const;

/** The bytes of files that each request has drawn in. A small body can name a large file thousands of times. */
const drawn = new WeakMap<TenantTx, number>();

/**
 * A client's blocks as the event keeps them and, where that differs, as the model gets them. A file is copied into the
 * log, so deleting it later changes no conversation.
 */
export async function resolveContent(
  tx: TenantTx,
  blocks: ContentParams[],
  field: string,
  settings: Settings,
): Promise<{ content: ContentBlock[] } & Private['user.custom_tool_result']> {
  const content: ContentBlock[] = [];
  const parts: ContentPart[] = [];
  for (const [index, block] of blocks.entries()) {
    if (block.type === 'text') {
      content.push(block);
      parts.push(block);
      continue;
    }
    const { source } = block;
    const { bytes, filename } = await load(tx, block, `${field}[${index}]`, settings);
    const place = `${field}[${index}].source.${source.type === 'file' ? 'file_id' : 'data'}`;
    if (block.type === 'document')
      parts.push(...documentParts(bytes, { ...block, title: block.title ?? filename }, place));
    else parts.push(imagePart(bytes, source.type === 'file' ? undefined : source.media_type, place));
    // In the one spelling of base64 that every provider takes.
    content.push(
      source.type === 'base64' ? { ...block, source: { ...source, data: bytes.toString('base64') } } : block,
    );
  }
  const differs = content.some(
    (block) => block.type === 'document' || (block.type === 'image' && block.source.type === 'file'),
  );
  return differs ? { content, parts } : { content };
}

async function load(
  tx: TenantTx,
  { type, source }: Attachment,
  field: string,
  settings: Settings,
): Promise<{ bytes: Buffer; filename?: string }> {
  const { setting, noun, remedy } = LIMITS[type];
  const requireFit = (size: number): void => {
    if (size <= settings[setting]) return;
    throw new Refusal(
      'too_large',
      `${field}: has ${size} bytes, and ${noun} may have ${settings[setting]} (${setting}). ${remedy}`,
    );
  };
  if (source.type !== 'file') {
    if (source.type === 'base64' && /[^A-Za-z0-9+/_=\s-]/.test(source.data)) {
      throw new Refusal(
        'invalid_request',
        `${field}.source.data: is not base64. Send the encoded bytes alone, with no "data:" prefix.`,
      );
    }
    const bytes = Buffer.from(source.data, source.type === 'base64' ? 'base64' : 'utf8');
    requireFit(bytes.length);
    return { bytes };
  }

  const file = found(await tx.files.get(source.file_id), 'file', source.file_id);
  requireFit(file.size_bytes);
  const total = (drawn.get(tx) ?? 0) + file.size_bytes;
  if (total > settings.PADDOCK_MAX_BODY_BYTES) {
    throw new Refusal(
      'too_large',
      `${field}: the files in one request may have ${settings.PADDOCK_MAX_BODY_BYTES} bytes together (PADDOCK_MAX_BODY_BYTES). Mount them as resources instead.`,
    );
  }
  drawn.set(tx, total);
  return { bytes: await buffer(contentOf(file, (work) => work(tx))), filename: file.filename };
}
