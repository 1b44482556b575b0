import { z } from 'zod';
import type { ToolResult } from '#agent';
import { shorten } from '#protocol';
import { defineTool, failure, success } from './define.ts';
import { decode, hexPreview, otherLineBreak } from './encoding.ts';
import { FILE_PATH, optional, path, quotable } from './fields.ts';
import { loadFile, MB, resolvePath } from './files.ts';
import { recogniseImage, type Image } from './image.ts';
import type { FileContext } from './tool.ts';

/** In base64 this is 5 MB. With 8,000 pixels a side, it is the most that Anthropic's models take. */
const MAX_BYTES = 3.75 * MB;
const MAX_IMAGE_SIDE = 8000;
const NOTES_CHARS = 300;

function showImage(file: string, { mediaType, sides }: Image, bytes: Buffer, complete: boolean): ToolResult {
  if (!complete || sides?.some((side) => side > MAX_IMAGE_SIDE)) {
    const bounds = `${MAX_BYTES / MB} MB and ${MAX_IMAGE_SIDE} pixels a side`;
    return failure(`${file} is too large to show. Make a copy within ${bounds}, and read that.`);
  }
  if (!sides) return failure(`${file} starts like ${mediaType}, but is damaged or cut short.`);
  return {
    parts: [
      { type: 'text', text: `${file} (${mediaType}, ${sides.join('×')})` },
      { type: 'image', mediaType, data: bytes.toString('base64') },
    ],
    isError: false,
  };
}

function splitLines(text: string): string[] {
  const lines = text.replaceAll(otherLineBreak(text), '\n').split('\n');
  return lines.at(-1) === '' ? lines.slice(0, -1) : lines;
}

/** As many numbered lines as fit, and a note if some did not. */
function page(lines: string[], first: number, room: number, moreFollow: boolean): string {
  const shown: string[] = [];
  let left = room;
  for (const line of lines) {
    const numbered = `${first + shown.length}\t${line}`;
    if (numbered.length > left) {
      if (shown.length > 0) break;
      const next = lines.length > 1 || moreFollow ? `, or go on with view_range [${first + 1}, 0]` : '';
      return `${shorten(numbered, left)}\n[Line ${first} is too long to show. Cut it up with bash${next}.]`;
    }
    shown.push(numbered);
    left -= numbered.length + 1;
  }
  if (shown.length < lines.length || moreFollow) {
    shown.push(`[The result is at its size limit. Go on with view_range [${first + shown.length}, 0].]`);
  }
  return shown.join('\n');
}

export const read = defineTool({
  name: 'read',
  effect: 'reads',
  description:
    'Read a text file, or look at a PNG, JPEG, GIF or WebP image. Each line of text comes after its number and a tab, ' +
    'which are not part of the file. Of a long file you get the start, and the range to ask for next.',
  properties: {
    file_path: FILE_PATH,
    view_range: {
      type: 'array',
      items: { type: 'integer' },
      description: '[first line, last line], counted from 1 and inclusive. A last line of 0 means the end.',
    },
  },
  required: ['file_path'],
  input: z.object({ file_path: path, view_range: optional(quotable(z.array(quotable(z.int())).max(2))) }),

  async run({ file_path, view_range: [start = 1, end = 0] = [] }, context: FileContext) {
    const file = resolvePath(context, file_path);
    const first = Math.max(start, 1);
    const count = end > 0 ? end - first + 1 : Infinity;
    if (count < 1) return failure(`view_range ends at line ${end}, before it starts at line ${first}.`);

    let loaded = await loadFile(context, file, MAX_BYTES);
    if ('parts' in loaded) return loaded;
    const image = recogniseImage(loaded.bytes);
    if (image) return showImage(file, image, loaded.bytes, loaded.complete);
    if (loaded.bytes.length === 0) return success(`${file} is empty.`);

    let decoded = decode(loaded.bytes);
    let skipped = 0;
    if (!loaded.complete && first > 1 && decoded) {
      if (decoded.encoding !== 'utf-8')
        return failure(`${file} is too large to page in UTF-16. Convert it with iconv.`);
      loaded = await loadFile(context, file, MAX_BYTES, first);
      if ('parts' in loaded) return loaded;
      decoded = decode(loaded.bytes);
      skipped = first - 1;
    }
    if (!decoded) {
      const size = `${loaded.complete ? '' : 'more than '}${loaded.bytes.length} bytes`;
      return success(`${file} is binary: ${size}, starting ${hexPreview(loaded.bytes)}. Inspect it with bash.`);
    }

    const all = splitLines(decoded.text);
    const lines = all.slice(first - 1 - skipped).slice(0, count);
    if (lines.length === 0) {
      return failure(`${file} has no line ${first}${skipped > 0 ? '' : `: it ends after line ${all.length}`}.`);
    }
    const room = context.limits.resultChars - NOTES_CHARS;
    const text = page(lines, first, room, !loaded.complete && lines.length < count);
    if (decoded.encode || !text.includes('\uFFFD')) return success(text);
    const encoding = decoded.encoding.toUpperCase();
    return success(`${text}\n[The file is not valid ${encoding}: \uFFFD stands for bytes that iconv may decode.]`);
  },
});
