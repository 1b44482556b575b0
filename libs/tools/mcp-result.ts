// Turns what an MCP server returned into a result of bounded size that every provider takes.
import { z } from 'zod';
import type { ContentPart, ToolResult } from '#agent';
import { nestsDeeperThan, shorten, storableText } from '#protocol';
import { bashScript } from '#sandbox';
import { recogniseImage } from './image.ts';
import { CommandOutput } from './output.ts';
import type { ToolContext } from './tool.ts';

const MAX_IMAGE_SIDE = 8000;
const MAX_IMAGES = 10;
const MAX_BLOCKS = 1000;
const MAX_DEPTH = 200;

const Block = z.union([
  z.object({ type: z.literal('text'), text: z.string() }),
  z.object({ type: z.literal('image'), data: z.string() }),
  z.object({ type: z.literal('resource'), resource: z.object({ uri: z.string(), text: z.string().optional() }) }),
  z.object({ type: z.literal('resource_link'), uri: z.string(), name: z.string().optional() }),
  z.object({ type: z.string() }).transform(({ type }) => ({ type: 'other' as const, kind: shorten(type, 40) })),
]);

interface Returned {
  content: unknown[];
  structuredContent?: unknown;
  isError?: boolean | null;
}

function partsOf({ content, structuredContent }: Returned, maxBytes: number): { text: string; images: ContentPart[] } {
  const images: ContentPart[] = [];
  let room = maxBytes;
  const takeImage = (data: string): string[] => {
    const bytes = Buffer.from(data, 'base64');
    const { mediaType, sides } = recogniseImage(bytes) ?? {};
    if (!mediaType || !sides) return ['[An image was left out: it is no whole PNG, JPEG, GIF or WebP.]'];
    if (bytes.length > room || images.length === MAX_IMAGES || sides.some((side) => side > MAX_IMAGE_SIDE))
      return [
        `[An image of ${bytes.length} bytes was left out: a result holds ${MAX_IMAGES} images and ${maxBytes} bytes.]`,
      ];
    room -= bytes.length;
    images.push({ type: 'image', mediaType, data: bytes.toString('base64') });
    return [];
  };
  const blocks = content.slice(0, MAX_BLOCKS).map((given) => Block.safeParse(given).data);
  const lines = blocks.flatMap((block) => {
    if (block?.type === 'text') return block.text;
    if (block?.type === 'image') return takeImage(block.data);
    if (block?.type === 'resource_link') return `[Link: ${[block.name, block.uri].filter(Boolean).join(' ')}]`;
    if (block?.type !== 'resource') return `[Content of the type ${block?.kind ?? 'unknown'} was left out.]`;
    const { uri, text } = block.resource;
    return text === undefined ? `[The binary resource ${uri} was left out.]` : `[Resource: ${uri}]\n${text}`;
  });
  if (content.length > MAX_BLOCKS) lines.push(`[${content.length - MAX_BLOCKS} more blocks were left out.]`);
  // A server that gives both is meant to say the same in each.
  if (structuredContent !== undefined && !blocks.some((block) => block?.type === 'text')) {
    const tooDeep = nestsDeeperThan(structuredContent, MAX_DEPTH);
    lines.push(tooDeep ? '[Structured content was left out: it nests too deep.]' : JSON.stringify(structuredContent));
  }
  return { text: lines.join('\n'), images };
}

/** Text that is too long for the model is saved, up to the cap, where its other tools can read it. */
async function fitted(text: string, context: ToolContext, maxBytes: number): Promise<string> {
  const { sandbox, limits, signal } = context;
  if (text.length <= limits.resultChars && Buffer.byteLength(text) <= maxBytes) return text;
  // Only a session that has run something has a folder for captures. If this fails, the result says that it was not saved.
  await sandbox.run({ argv: bashScript(':'), readOnly: true, timeoutMs: 10_000, signal }).catch(() => undefined);
  const resultChars = Math.min(limits.resultChars, Math.floor(maxBytes / 3));
  const output = new CommandOutput({
    ...context,
    onOutput: () => undefined,
    limits: { ...limits, resultChars, captureBytes: maxBytes },
  });
  output.add(Buffer.from(text));
  return output.finish(resultChars);
}

export async function mcpResult(
  returned: Returned,
  context: ToolContext,
  { maxBytes, clean }: { maxBytes: number; clean: (text: string) => string },
): Promise<ToolResult> {
  const { text, images } = partsOf(returned, maxBytes);
  const shown = storableText(await fitted(clean(text), context, maxBytes));
  const words = /\S/.test(shown) ? shown : images.length === 0 && '[The tool returned nothing.]';
  return {
    parts: [...(words ? [{ type: 'text' as const, text: words }] : []), ...images],
    isError: returned.isError ?? false,
  };
}
