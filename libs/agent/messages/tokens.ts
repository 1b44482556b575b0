// Estimating the size of messages, and cutting them down to a size.
import { elide } from '#protocol';
import { contentOf, mapContent, text } from './content.ts';
import { isPicture, mediaTokens } from './media.ts';
import type { AssistantPart, ContentPart, Message } from './model.ts';

/** Used for estimates, where no provider has given a count. */
export const BYTES_PER_TOKEN = 4;
const MESSAGE_TOKENS = 8;

export const tokensOf = (words: string): number => Math.ceil(Buffer.byteLength(words) / BYTES_PER_TOKEN);
export const sum = (numbers: number[]): number => numbers.reduce((total, number) => total + number, 0);

/** @param pictures The number of images in the part's message. The more there are, the smaller each is sent. */
function partTokens(part: ContentPart | AssistantPart, pictures: number): number {
  if (part.type === 'image') return mediaTokens(part, pictures);
  return tokensOf(part.type === 'call' ? part.name + JSON.stringify(part.input) : part.text);
}

const estimates = new WeakMap<Message, number>();

export function messageTokens(message: Message): number {
  const known = estimates.get(message);
  if (known !== undefined) return known;
  const parts = message.role === 'assistant' ? message.parts : contentOf(message);
  const pictures = contentOf(message).filter(isPicture).length;
  const tokens = MESSAGE_TOKENS + sum(parts.map((part) => partTokens(part, pictures)));
  estimates.set(message, tokens);
  return tokens;
}

export const historyTokens = (history: readonly Message[]): number => sum(history.map(messageTokens));

/** Cuts a message to `limit` tokens. Long parts all lose the same fraction, so that one does not push the others out. */
export function shortened(message: Message, limit: number): Message {
  const tokens = messageTokens(message);
  if (tokens <= limit || message.role === 'assistant') return message;
  const parts = contentOf(message);
  const fair = limit / parts.length;
  const pictures = parts.filter(isPicture).length;
  const small = sum(parts.map((part) => partTokens(part, pictures)).filter((size) => size <= fair));
  const kept = Math.max(0, limit - MESSAGE_TOKENS - small) / (tokens - small);
  let imagesLeft = Math.floor(parts.filter(({ type }) => type === 'image').length * kept);
  const shorten = (part: ContentPart): ContentPart => {
    if (partTokens(part, pictures) <= fair) return part;
    if (part.type === 'image')
      return imagesLeft-- > 0 ? part : text('[An image or PDF did not fit the context window.]');
    return text(elide(part.text, Math.max(1, Math.floor(part.text.length * kept)), 'too long for the context window'));
  };
  return mapContent(message, (content) => content.map(shorten));
}
