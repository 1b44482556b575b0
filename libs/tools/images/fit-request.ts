// Every image passes through here on its way to a model, whoever put it into the conversation.
import { contentOf, isPicture, mapContent, MAX_IMAGES, type ContentPart, type ImagePart, type Message } from '#agent';
import { scaleImage, type ImageRequester } from './scale.ts';

/** The limit for images and PDFs together, in base64. With the text, a request stays under the lowest limit, 20 MB. */
const MAX_REQUEST_CHARS = 16_000_000;

const note = (text: string): ContentPart => ({ type: 'text', text: `[${text}]` });
const DROPPED_NOTE = note(
  'An image or PDF was left out here, since a request holds only so many. If you need it, read it or ask for it again.',
);

/** The key is the part in a session's history, so an entry lasts as long as the worker keeps that session's state. */
const scaledCache = new WeakMap<ImagePart, { imageCount: number; part: ContentPart }>();

async function scaled(image: ImagePart, imageCount: number, requester: ImageRequester): Promise<ContentPart> {
  const cached = scaledCache.get(image);
  if (cached?.imageCount === imageCount) return cached.part;
  const result = await scaleImage(Buffer.from(image.data, 'base64'), imageCount, requester);
  let part = 'problem' in result ? note(`An image was left out here: ${result.problem}.`) : result;
  // If scaling changed nothing, cache the original, so that memory does not hold the image twice.
  if (part.type === 'image' && part.data === image.data && part.mediaType === image.mediaType) part = image;
  scaledCache.set(image, { imageCount, part });
  return part;
}

interface MediaEntry {
  part: ImagePart;
  message: number;
  fromTool: boolean;
}

/**
 * Chooses what to drop so that the request fits. The oldest go first, and those from tools before a person's. Each time the
 * request is full, half of the room is freed, so that its start stays the same for many more steps.
 */
function chooseDropped(attachments: MediaEntry[]): Set<MediaEntry> {
  const kept = new Set<MediaEntry>();
  const dropped = new Set<MediaEntry>();
  let chars = 0;
  const load = (): number => Math.max(kept.size / MAX_IMAGES, chars / MAX_REQUEST_CHARS);
  const drop = (each: MediaEntry): void => {
    kept.delete(each);
    dropped.add(each);
    chars -= each.part.data.length;
  };
  for (const newest of attachments) {
    kept.add(newest);
    chars += newest.part.data.length;
    if (load() <= 1) continue;
    const older = [...kept].filter(({ message }) => message < newest.message);
    for (const each of older.filter(({ fromTool }) => fromTool)) if (load() > 0.5) drop(each);
    if (load() > 0.9) for (const each of older.filter(({ fromTool }) => !fromTool)) if (load() > 0.5) drop(each);
    // A single oversized PDF is sent anyway, and the provider decides.
    if (load() > 1 && kept.size > 1) drop(newest);
  }
  return dropped;
}

/** The messages with their images scaled, and with no more of them than a request can hold. */
export async function withSendableImages(messages: readonly Message[], requester: ImageRequester): Promise<Message[]> {
  const contents: (ContentPart | MediaEntry)[][] = [];
  for (const [index, message] of messages.entries()) {
    const parts = contentOf(message);
    const imageCount = parts.filter(isPicture).length;
    const content: (ContentPart | MediaEntry)[] = [];
    let pictures = 0;
    // Images are scaled one at a time, so that other sessions get to use the threads too.
    for (const given of parts) {
      let part: ContentPart = given;
      if (given.type === 'image' && isPicture(given))
        part = ++pictures > MAX_IMAGES ? DROPPED_NOTE : await scaled(given, imageCount, requester);
      content.push(part.type === 'text' ? part : { part, message: index, fromTool: message.role === 'tool' });
    }
    contents.push(content);
  }
  const dropped = chooseDropped(contents.flat().filter((each) => 'part' in each));
  return messages.map((message, index) => {
    const parts = (contents[index] ?? []).map((each) => {
      if (!('part' in each)) return each;
      return dropped.has(each) ? DROPPED_NOTE : each.part;
    });
    return mapContent(message, ({ length }) => parts.splice(0, length));
  });
}
