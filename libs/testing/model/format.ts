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

/** A request as it arrived. */
export interface Arrival {
  method: string;
  /** Within the service, and without the query. */
  path: string;
  url: URL;
  headers: IncomingHttpHeaders;
  text: string;
}

/** One of a provider's APIs. */
export interface Format {
  /** Applies the rules that only this provider has. */
  read(body: Json, sign: Sign, arrival: Arrival): Conversation;
  writer(request: SeenRequest, usage: ScriptedUsage | null, sign: Sign): Writer;
  error(status: number, message: string, code?: string): object;
  /** The provider's own words, by which a client must recognise these two. A server that has none cuts the input short. */
  overflow: ((tokens: number, window: number) => { message: string; code?: string }) | null;
  outputLimit(asked: number, cap: number): string;
  /** Whether the output limit counts against the context window. */
  reservesOutput?: true;
  /** Server-sent events, unless these say otherwise. */
  contentType?: string;
  frame?(this: void, event: object | string): Uint8Array | string;
}

/** Text in two deltas, so that a client which keeps only one is caught. */
export function deltasOf(text: string): string[] {
  const middle = text.indexOf(' ', text.length / 2);
  return middle > 0 ? [text.slice(0, middle), text.slice(middle)] : [text];
}

let lastId = 0;
export const freshId = (prefix: string): string => `${prefix}_${++lastId}`;

export const allInput = ({ input, cacheRead, cacheWrite }: ScriptedUsage): number => input + cacheRead + cacheWrite;
