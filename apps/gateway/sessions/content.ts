import type { Private } from '#agent';
import type { ContentBlock, ContentParams } from '#protocol';
import type { Settings } from '#settings';
import type { TenantTx } from '#store';
import { checkImage } from './images.ts';

/** A client's blocks as the event keeps them and, where that differs, as the model gets them. */
export async function resolveContent(
  _tx: TenantTx,
  blocks: ContentParams[],
  field: string,
  settings: Settings,
): Promise<{ content: ContentBlock[] } & Private['user.custom_tool_result']> {
  return {
    content: blocks.map((block, index) => checkImage(block, `${field}[${index}]`, settings.PADDOCK_MAX_IMAGE_BYTES)),
  };
}
