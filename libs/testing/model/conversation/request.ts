import type { IncomingHttpHeaders } from 'node:http';
import type { ProviderType } from '#protocol';

export type Json = Record<string, unknown>;

export interface SeenImage {
  mediaType: string;
  data: string;
}

export interface SeenResult {
  callId: string;
  text: string;
  images: SeenImage[];
  /** Only Anthropic's format has this flag. */
  isError: boolean;
}

/** The results of one step make one `tool` message, however the format spreads them. */
export interface SeenMessage {
  role: 'user' | 'assistant' | 'tool';
  /** The text blocks, joined by newlines. */
  text: string;
  reasoning: string[];
  images: SeenImage[];
  calls: { id: string; name: string; input: Json }[];
  results: SeenResult[];
}

export interface Conversation {
  model: string;
  system: string;
  messages: SeenMessage[];
  tools: { name: string; description: string; inputSchema: Json }[];
  maxOutputTokens: number | null;
}

/** A request, normalised so that it looks the same in every format. */
export interface SeenRequest extends Conversation {
  /** The type of provider that the server imitated. */
  format: ProviderType;
  /** The path and the query. */
  url: string;
  /** Estimated at four characters a token and 1,000 tokens an image. */
  inputTokens: number;
  headers: IncomingHttpHeaders;
  /** The parsed body, in the provider's own format. */
  body: Json;
  /** The value of `performance.now()` when the last byte of the body arrived. */
  arrivedAt: number;
  /** Settles when the reply is complete or the client has hung up. */
  closed: Promise<void>;
}

/** Thrown for whatever the real provider would refuse. */
export class RejectedRequest extends Error {
  constructor(
    message: string,
    readonly status = 400,
    readonly code?: string,
  ) {
    super(message);
  }
}

export function rejectUnless(condition: unknown, message: string): asserts condition {
  if (!condition) throw new RejectedRequest(message);
}

export const isJson = (value: unknown): value is Json =>
  typeof value === 'object' && value !== null && !Array.isArray(value);
export const object = (value: unknown): Json => (isJson(value) ? value : {});
export const objects = (value: unknown): Json[] => (Array.isArray(value) ? value.map(object) : []);
export const string = (value: unknown): string => (typeof value === 'string' ? value : '');
export const numberOrNull = (value: unknown): number | null => (typeof value === 'number' ? value : null);

/** Content is a string or a list of blocks. */
export const blocksOf = (content: unknown): Json[] =>
  typeof content === 'string' ? [{ type: 'text', text: content }] : objects(content);

export function textOf(blocks: Json[]): string {
  return blocks.flatMap(({ text }) => (typeof text === 'string' ? text : [])).join('\n');
}

export function messageOf(role: SeenMessage['role'], fields: Partial<SeenMessage> = {}): SeenMessage {
  return { role, text: '', reasoning: [], images: [], calls: [], results: [], ...fields };
}

/** Returns the last message if it has this role, or else appends one. Some formats spread a message over several items. */
export function continued(messages: SeenMessage[], role: SeenMessage['role']): SeenMessage {
  const last = messages.at(-1);
  if (last?.role === role) return last;
  const message = messageOf(role);
  messages.push(message);
  return message;
}

export function parseObject(json: unknown): Json | null {
  try {
    const value: unknown = JSON.parse(string(json));
    return isJson(value) ? value : null;
  } catch {
    return null;
  }
}

export function argumentsOf(json: unknown): Json {
  const input = parseObject(json);
  rejectUnless(input, 'Invalid tool call arguments: expected a JSON object in a string.');
  return input;
}

export function imageOfDataUrl(url: unknown): SeenImage {
  const [, mediaType = '', data = ''] = /^data:([^;,]+);base64,(.*)$/s.exec(string(url)) ?? [];
  return { mediaType, data };
}
