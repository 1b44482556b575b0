// Every image passes through here on its way to a model, whoever put it into the conversation.
import { contentOf, isPicture, mapContent, MAX_IMAGES, type ContentPart, type ImagePart, type Message } from '#agent';
import { scaleImage, type Requester } from './scale.ts';

/** Of images and PDFs together, in base64. With the text it stays under 20 MB, the least that a provider takes. */
const MAX_REQUEST_CHARS = 16_000_000;

const note = (text: string): ContentPart => ({ type: 'text', text: `[${text}]` });
const CROWDED_OUT = note(
  'An image or PDF was left out here, since a request holds only so many. If you need it, read it or ask for it again.',
);

/** By the part in a session's history, so that it lasts as long as the worker keeps that state. */
const sent = new WeakMap<ImagePart, { among: number; part: ContentPart }>();

async function scaled(image: ImagePart, among: number, requester: Requester): Promise<ContentPart> {
  const known = sent.get(image);
  if (known?.among === among) return known.part;
  const result = await scaleImage(Buffer.from(image.data, 'base64'), among, requester);
  let part = 'problem' in result ? note(`An image was left out here: ${result.problem}.`) : result;
  // An image that needed nothing is not kept twice.
  if (part.type === 'image' && part.data === image.data && part.mediaType === image.mediaType) part = image;
  sent.set(image, { among, part });
  return part;
}

interface Attached {
  part: ImagePart;
  message: number;
  fromTool: boolean;
}

/**
 * What has to go for the request to fit. The oldest go first, and those from tools before a person's. Each time the
 * request is full, half of the room is freed, so that its start stays the same for many more steps.
 */
function crowdedOut(attached: Attached[]): Set<Attached> {
  const kept = new Set<Attached>();
  const gone = new Set<Attached>();
  let chars = 0;
  const load = (): number => Math.max(kept.size / MAX_IMAGES, chars / MAX_REQUEST_CHARS);
  const drop = (each: Attached): void => {
    kept.delete(each);
    gone.add(each);
    chars -= each.part.data.length;
  };
  for (const newest of attached) {
    kept.add(newest);
    chars += newest.part.data.length;
    if (load() <= 1) continue;
    const older = [...kept].filter(({ message }) => message < newest.message);
    for (const each of older.filter(({ fromTool }) => fromTool)) if (load() > 0.5) drop(each);
    if (load() > 0.9) for (const each of older.filter(({ fromTool }) => !fromTool)) if (load() > 0.5) drop(each);
    // A single PDF is the provider's to judge.
    if (load() > 1 && kept.size > 1) drop(newest);
  }
  return gone;
}

/** The messages with their images scaled, and with no more of them than a request can hold. */
export async function withSendableImages(messages: readonly Message[], requester: Requester): Promise<Message[]> {
  const contents: (ContentPart | Attached)[][] = [];
  for (const [index, message] of messages.entries()) {
    const parts = contentOf(message);
    const among = parts.filter(isPicture).length;
    const content: (ContentPart | Attached)[] = [];
    let pictures = 0;
    // One at a time, so that other sessions get their turns at the threads.
    for (const given of parts) {
      let part: ContentPart = given;
      if (given.type === 'image' && isPicture(given))
        part = ++pictures > MAX_IMAGES ? CROWDED_OUT : await scaled(given, among, requester);
      content.push(part.type === 'text' ? part : { part, message: index, fromTool: message.role === 'tool' });
    }
    contents.push(content);
  }
  const gone = crowdedOut(contents.flat().filter((each) => 'part' in each));
  return messages.map((message, index) => {
    const parts = (contents[index] ?? []).map((each) => {
      if (!('part' in each)) return each;
      return gone.has(each) ? CROWDED_OUT : each.part;
    });
    return mapContent(message, ({ length }) => parts.splice(0, length));
  });
}
