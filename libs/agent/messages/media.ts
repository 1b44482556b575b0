// How large an image may be when it is sent, and what images and PDFs cost in tokens.
import { inflateSync } from 'node:zlib';
import { recogniseImage } from './image.ts';
import type { ContentPart, ImagePart } from './model.ts';

const KB = 1024;

/** The most images that Anthropic's models with a window of 200,000 tokens take in a request. */
export const MAX_IMAGES = 100;
/**
 * Anthropic's limit once a request has more than 20 images. It is applied from the first image on, because resizing
 * an image later would invalidate the provider's cache and the model's signed thinking.
 */
const MAX_SIDE = 2000;
/** Claude counts one token for each square of this many pixels a side. Other models count about as many, or fewer. */
const PATCH = 28;
const IMAGE = { leastTokens: 260, tokens: 4784, bytes: 750 * KB };
/** For all the images of one message, or of one step's results. */
const MESSAGE = { tokens: 60_000, bytes: 6000 * KB };

/** A page goes to Claude as its text and as a picture. */
const PAGE_TOKENS = 2300;
/** For a PDF whose pages cannot be counted. */
const BYTES_A_PAGE = 50 * KB;
const MAX_UNPACKED_BYTES = 16 * KB * KB;
const MAX_OBJECT_STREAMS = 2000;

export const isPicture = (part: ContentPart): boolean => part.type === 'image' && part.mediaType !== 'application/pdf';

export interface ImageBounds {
  width: number;
  height: number;
  bytes: number;
}

const patches = (width: number, height: number): number => Math.ceil(width / PATCH) * Math.ceil(height / PATCH);

/**
 * The largest size at which an image is sent. It depends only on the image and its message, so it never changes later.
 * @param among How many images that message has.
 */
export function boundsOf([width, height]: [number, number], among: number): ImageBounds {
  const share = (limit: 'tokens' | 'bytes') => Math.min(IMAGE[limit], MESSAGE[limit] / Math.min(among, MAX_IMAGES));
  const longest = Math.max(width, height);
  for (let side = Math.min(longest, MAX_SIDE); ; side = Math.floor(side * 0.99)) {
    const scaled = (length: number): number => Math.max(1, Math.round((length * side) / longest));
    if (patches(scaled(width), scaled(height)) <= share('tokens'))
      return { width: scaled(width), height: scaled(height), bytes: Math.floor(share('bytes')) };
  }
}

/** Counts page objects, which newer PDFs keep in compressed streams. The work is bounded whatever the file says. */
function pagesOf(pdf: Buffer): number {
  const text = pdf.toString('latin1');
  const texts = [text];
  let room = MAX_UNPACKED_BYTES;
  let at = text.indexOf('/ObjStm');
  for (let streams = 0; at >= 0 && streams < MAX_OBJECT_STREAMS && room > 0; streams++) {
    const keyword = text.indexOf('stream', at);
    const start = keyword < 0 ? 0 : text.indexOf('\n', keyword) + 1;
    if (start === 0) break;
    try {
      const unpacked = inflateSync(pdf.subarray(start), { maxOutputLength: room });
      texts.push(unpacked.toString('latin1'));
      room -= unpacked.length;
    } catch {
      // It is encrypted, damaged or too large, and the other streams will be no better.
      break;
    }
    at = text.indexOf('/ObjStm', start);
  }
  const objects = texts.join('\n');
  const pages = objects.match(/\/Type\s{0,9}\/Page\b/g)?.length ?? 0;
  // A PDF that was saved again may hold old copies of its pages, which its page tree does not count.
  const counted = [...objects.matchAll(/\/Count\s{1,9}(\d{1,6})/g)].reduce(
    (most, [, n]) => Math.max(most, Number(n)),
    0,
  );
  return Math.min(pages, counted || pages) || Math.ceil(pdf.length / BYTES_A_PAGE);
}

const measures = new WeakMap<ContentPart, number | [number, number]>();

/** @param among How many images the part's message has. */
export function mediaTokens(part: ImagePart, among: number): number {
  let measure = measures.get(part);
  if (measure === undefined) {
    const bytes = Buffer.from(part.data, 'base64');
    measure = isPicture(part) ? (recogniseImage(bytes)?.sides ?? [MAX_SIDE, MAX_SIDE]) : pagesOf(bytes);
    measures.set(part, measure);
  }
  if (typeof measure === 'number') return measure * PAGE_TOKENS;
  const { width, height } = boundsOf(measure, among);
  return Math.max(IMAGE.leastTokens, patches(width, height));
}
