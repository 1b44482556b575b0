import type { IncomingHttpHeaders } from 'node:http';
import type { ScriptedUsage, ScriptedStop } from '../conversation/replies.ts';
import type { Conversation, Json, SeenRequest } from '../conversation/request.ts';

/** Computes the only signature that this server accepts for `content` from `model`. */
export type Sign = (model: string, content: string) => string;

/** Turns the pieces of one reply into events. A string is sent as it is. */
export interface ReplyWriter {
  open(): object[];
  text(text: string): object[];
  reasoning(text: string, finished: boolean): object[];
  call(name: string, json: string, finished: boolean): object[];
  error(message: string): object[];
  finish(stop: ScriptedStop): (object | string)[];
}

/** A request as it arrived. */
export interface RawRequest {
  method: string;
  /** The path without the provider's prefix and without the query. */
  path: string;
  url: URL;
  headers: IncomingHttpHeaders;
  text: string;
}

/** One of a provider's APIs. */
export interface ScriptedFormat {
  /** Applies the rules that only this provider has. */
  read(body: Json, sign: Sign, rawRequest: RawRequest): Conversation;
  writer(request: SeenRequest, usage: ScriptedUsage | null, sign: Sign): ReplyWriter;
  error(status: number, message: string, code?: string): object;
  /** The provider's own words for a full context window, which a client must recognise. Null if it truncates the input. */
  overflow: ((tokens: number, window: number) => { message: string; code?: string }) | null;
  /** The provider's own words for a request that asks for too much output. */
  outputLimit(asked: number, cap: number): string;
  /** Whether the output limit counts against the context window. */
  reservesOutput?: true;
  /** `contentType` and `frame` default to server-sent events. */
  contentType?: string;
  frame?(this: void, event: object | string): Uint8Array | string;
}

/** Splits text into two deltas, to catch a client that keeps only one. */
export function deltasOf(text: string): string[] {
  const middle = text.indexOf(' ', text.length / 2);
  return middle > 0 ? [text.slice(0, middle), text.slice(middle)] : [text];
}

let lastId = 0;
export const freshId = (prefix: string): string => `${prefix}_${++lastId}`;

export const allInput = ({ input, cacheRead, cacheWrite }: ScriptedUsage): number => input + cacheRead + cacheWrite;
