import { buffer } from 'node:stream/consumers';
import type { ContentPart, Private } from '#agent';
import { found, ApiError, type ContentBlock, type ContentParams } from '#protocol';
import type { Settings } from '#settings';
import { contentOf, type TenantTx } from '#store';
import { requireFit, requireTotalFit } from './content-limits.ts';
import { documentParts } from './documents.ts';
import { imagePart } from './images.ts';
import { linkedBytes } from './linked-content.ts';

type Attachment = Exclude<ContentBlock, { type: 'text' }>;

const SOURCE_FIELDS = { base64: 'data', text: 'data', file: 'file_id', url: 'url' };

/** The bytes of files that each request has drawn in. */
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
    const place = `${field}[${index}].source.${SOURCE_FIELDS[source.type]}`;
    if (block.type === 'document')
      parts.push(...documentParts(bytes, { ...block, title: block.title ?? filename }, place));
    else parts.push(imagePart(bytes, source.type === 'base64' ? source.media_type : undefined, place));
    // In the one spelling of base64 that every provider takes.
    content.push(
      source.type === 'base64' ? { ...block, source: { ...source, data: bytes.toString('base64') } } : block,
    );
  }
  const differs = content.some(
    (block) => block.type === 'document' || (block.type === 'image' && block.source.type !== 'base64'),
  );
  return differs ? { content, parts } : { content };
}

async function load(
  tx: TenantTx,
  { type, source }: Attachment,
  field: string,
  settings: Settings,
): Promise<{ bytes: Buffer; filename?: string }> {
  if (source.type === 'url') return { bytes: linkedBytes(source) };
  if (source.type === 'file') {
    const file = found(await tx.files.get(source.file_id), 'file', source.file_id);
    const total = (drawn.get(tx) ?? 0) + file.size_bytes;
    requireFit(type, file.size_bytes, field, settings);
    requireTotalFit(total, field, settings);
    drawn.set(tx, total);
    return { bytes: await buffer(contentOf(file, (work) => work(tx))), filename: file.filename };
  }
  if (source.type === 'base64' && /[^A-Za-z0-9+/_=\s-]/.test(source.data)) {
    throw new ApiError(
      'invalid_request',
      `${field}.source.data: is not base64. Send the encoded bytes alone, with no "data:" prefix.`,
    );
  }
  const bytes = Buffer.from(source.data, source.type === 'base64' ? 'base64' : 'utf8');
  requireFit(type, bytes.length, field, settings);
  return { bytes };
}
