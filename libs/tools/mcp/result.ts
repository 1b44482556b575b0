// Turns what an MCP server returned into a result of bounded size that every provider takes.
import { isUtf8 } from 'node:buffer';
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { recogniseImage, type ContentPart, type ToolResult } from '#agent';
import { isObject, nestsDeeperThan, parseJson, shorten, storableText } from '#protocol';
import type { ToolContext } from '../base/tool.ts';
import { CommandOutput } from '../shell/output.ts';

const MAX_IMAGES = 10;
const MAX_BLOCKS = 1000;
const MAX_DEPTH = 200;
const MAX_FIELDS_COMPARED = 20;
/** A shorter value costs less to repeat than to refer to. */
const MIN_REFERENCE_CHARS = 200;
const SEE_BLOCKS = '[given in full in this result]';

const McpResource = z.object({ uri: z.string(), text: z.string().optional(), blob: z.string().optional() });

const McpBlock = z.union([
  z.object({ type: z.literal('text'), text: z.string() }),
  z.object({ type: z.literal('image'), data: z.string() }),
  z.object({ type: z.literal('resource'), resource: McpResource }),
  z.object({ type: z.literal('resource_link'), uri: z.string(), name: z.string().optional() }),
  z.object({ type: z.string() }).transform(({ type }) => ({ type: 'other' as const, kind: shorten(type, 40) })),
]);

interface ServerResult {
  content: unknown[];
  structuredContent?: unknown;
  isError?: boolean | null;
}

/**
 * What structured content adds to the blocks, as JSON. Servers are asked to repeat it in a text block, but many put only
 * a summary there.
 */
function extraStructuredContent(
  { content, structuredContent: data }: ServerResult,
  texts: string[],
  encoded: string[],
): string[] {
  if (data === undefined || data === null) return [];
  if (nestsDeeperThan(data, MAX_DEPTH)) return ['[Structured content was left out: it nests too deep.]'];
  const parsed = texts.map(parseJson);
  // Python's SDK gives each item of a list a block of its own.
  const forms = [...texts, ...parsed, texts, parsed, content];
  const isInBlocks = (value: unknown): boolean => forms.some((form) => isDeepStrictEqual(form, value));
  const [field, ...others] = isObject(data) ? Object.entries(data) : [];
  // Older revisions take only an object, so servers wrap any other value in one.
  const wrapped = field && others.length === 0 && ['result', 'content'].includes(field[0]) && isInBlocks(field[1]);
  const withoutSpaces = (text: string): string => text.replace(/\s+/g, '');
  const json = withoutSpaces(JSON.stringify(data));
  const quoted = typeof data === 'object' && texts.some((text) => withoutSpaces(text).includes(json));
  if (content.length > 0 && (wrapped || quoted || json === '{}' || isInBlocks(data))) return [];

  const repeated = new Set<unknown>([...texts, ...encoded].filter(({ length }) => length > MIN_REFERENCE_CHARS));
  for (const [, value] of field ? [field, ...others.slice(0, MAX_FIELDS_COMPARED)] : [])
    if (JSON.stringify(value).length > MIN_REFERENCE_CHARS && isInBlocks(value)) repeated.add(value);
  return [JSON.stringify(data, (_key, value: unknown) => (repeated.has(value) ? SEE_BLOCKS : value))];
}

function partsOf(returned: ServerResult): { text: string; images: ContentPart[] } {
  const images: ContentPart[] = [];
  const texts: string[] = [];
  const encoded: string[] = [];
  const takeText = (text: string): string => {
    texts.push(text);
    return text;
  };
  const decode = (data: string): Buffer => {
    encoded.push(data);
    return Buffer.from(data, 'base64');
  };
  const takeImage = (bytes: Buffer): string[] => {
    const { mediaType, sides } = recogniseImage(bytes) ?? {};
    if (!mediaType || !sides) return ['[An image was left out: it is no whole PNG, JPEG, GIF or WebP.]'];
    if (images.length === MAX_IMAGES) return [`[An image was left out: a result holds ${MAX_IMAGES} images.]`];
    images.push({ type: 'image', mediaType, data: bytes.toString('base64') });
    return [];
  };
  const takeResource = ({ uri, text, blob = '' }: z.infer<typeof McpResource>): string[] => {
    const heading = `[Resource: ${uri}]`;
    if (text !== undefined) return [heading, takeText(text)];
    const bytes = decode(blob);
    if (recogniseImage(bytes)) return [heading, ...takeImage(bytes)];
    if (isUtf8(bytes) && !bytes.includes(0)) return [heading, takeText(bytes.toString())];
    return [`[The binary resource ${uri} was left out.]`];
  };
  const { content } = returned;
  const lines = content.slice(0, MAX_BLOCKS).flatMap((given) => {
    const block = McpBlock.safeParse(given).data;
    if (block?.type === 'text') return takeText(block.text);
    if (block?.type === 'image') return takeImage(decode(block.data));
    if (block?.type === 'resource') return takeResource(block.resource);
    if (block?.type === 'resource_link') return `[Link: ${[block.name, block.uri].filter(Boolean).join(' ')}]`;
    return `[Content of the type ${block?.kind ?? 'unknown'} was left out.]`;
  });
  if (content.length > MAX_BLOCKS) lines.push(`[${content.length - MAX_BLOCKS} more blocks were left out.]`);
  return { text: [...lines, ...extraStructuredContent(returned, texts, encoded)].join('\n'), images };
}

/** Shortens text that is too long for the model, and saves it, up to the cap, where the model's tools can read it. */
async function fitText(text: string, context: ToolContext, maxBytes: number): Promise<string> {
  const { limits } = context;
  if (text.length <= limits.resultChars && Buffer.byteLength(text) <= maxBytes) return text;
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
  returned: ServerResult,
  context: ToolContext,
  { maxBytes, clean }: { maxBytes: number; clean: (text: string) => string },
): Promise<ToolResult> {
  const { text, images } = partsOf(returned);
  const shown = storableText(await fitText(clean(text), context, maxBytes));
  const words = /\S/.test(shown) ? shown : images.length === 0 && '[The tool returned nothing.]';
  return {
    parts: [...(words ? [{ type: 'text' as const, text: words }] : []), ...images],
    isError: returned.isError ?? false,
  };
}
