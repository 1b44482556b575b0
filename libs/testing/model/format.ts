import type { IncomingHttpHeaders } from 'node:http';
import type { ScriptedUsage, Stop } from './replies.ts';
import type { Conversation, Json, SeenRequest } from './request.ts';

/** The signature that this server gives to `content` from `model`. Nothing else passes for one. */
export type Sign = (model: string, content: string) => string;

/** Turns the pieces of one reply into events. A string is sent as it is. */
export interface Writer {
  open(): object[];
  text(text: string): object[];
  reasoning(text: string, finished: boolean): object[];
  call(name: string, json: string, finished: boolean): object[];
  error(message: string): object[];
  finish(stop: Stop): (object | string)[];
}

export interface Format {
  keyOf(headers: IncomingHttpHeaders): unknown;
  /** Applies the rules that only this provider has. */
  read(body: Json, sign: Sign, path: string): Conversation;
  writer(request: SeenRequest, usage: ScriptedUsage | null, sign: Sign): Writer;
  listing(model: string): object;
  error(status: number, message: string, code?: string): object;
  /** The provider's own words, by which a client must recognise these two. */
  wrongKey(key: string): { status: number; message: string; code?: string };
  overflow(tokens: number, window: number): { message: string; code?: string };
}

/** Text in two deltas, so that a client which keeps only one is caught. */
export function deltasOf(text: string): string[] {
  const middle = text.indexOf(' ', text.length / 2);
  return middle > 0 ? [text.slice(0, middle), text.slice(middle)] : [text];
}

let lastId = 0;
export const freshId = (prefix: string): string => `${prefix}_${++lastId}`;

export const allInput = ({ input, cacheRead, cacheWrite }: ScriptedUsage): number => input + cacheRead + cacheWrite;
