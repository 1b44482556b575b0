import type { ServerResponse } from 'node:http';
import type { ScriptedFormat, Sign } from './formats/format.ts';
import type { HttpError, ScriptedPiece, ScriptedUsage, ScriptedStop } from './conversation/replies.ts';
import type { SeenRequest } from './conversation/request.ts';
import { tokensOf } from './conversation/rules.ts';

export function sendError(response: ServerResponse, format: ScriptedFormat, error: Omit<HttpError, 'kind'>): void {
  response.writeHead(error.status, { 'content-type': 'application/json', ...error.headers });
  response.end(error.body ?? JSON.stringify(format.error(error.status, error.message, error.code)));
}

/** Sends one reply. Its pieces go out in one write, unless a hold separates them. */
export async function play(
  pieces: ScriptedPiece[],
  request: SeenRequest,
  format: ScriptedFormat,
  sign: Sign,
  response: ServerResponse,
): Promise<void> {
  const error = pieces.find((piece) => piece.kind === 'http_error');
  const writer = format.writer(request, usageOf(pieces, request), sign);
  let stop: ScriptedStop = { reason: 'end' };
  const { contentType = 'text/event-stream; charset=utf-8', frame = serverSentEvent } = format;
  const unsent: (Uint8Array | string)[] = [];
  const taken = (): Buffer => Buffer.concat(unsent.splice(0).map((piece) => Buffer.from(piece)));
  const queue = (events: () => (object | string)[]): void => {
    if (!response.headersSent) {
      response.writeHead(200, { 'content-type': contentType });
      unsent.push(...writer.open().map(frame));
    }
    unsent.push(...events().map(frame));
  };
  const flush = async (): Promise<void> => {
    const bytes = taken();
    if (bytes.length > 0)
      await Promise.race([new Promise((resolve) => response.write(bytes, resolve)), request.closed]);
  };

  for (const piece of pieces) {
    switch (piece.kind) {
      case 'text':
        queue(() => writer.text(piece.text));
        break;
      case 'reasoning':
        queue(() => writer.reasoning(piece.text, piece.finished));
        break;
      case 'call':
        queue(() => writer.call(piece.name, piece.json, piece.finished));
        break;
      case 'events':
        queue(() => piece.events);
        break;
      case 'stop':
        stop = piece.stop;
        break;
      case 'hold':
        await flush();
        await Promise.race([piece.reach(), request.closed]);
        if (response.destroyed) return;
        break;
      case 'silence':
        return flush();
      case 'cut':
        await flush();
        response.destroy();
        return;
      case 'stream_error':
      case 'close':
        queue(() => (piece.kind === 'stream_error' ? writer.error(piece.message) : []));
        response.end(taken());
        return;
      case 'usage':
      case 'http_error':
    }
  }
  if (error) return sendError(response, format, error);
  queue(() => writer.finish(stop));
  response.end(taken());
}

function serverSentEvent(event: object | string): string {
  if (typeof event === 'string') return `data: ${event}\n\n`;
  return `${'type' in event ? `event: ${String(event.type)}\n` : ''}data: ${JSON.stringify(event)}\n\n`;
}

function usageOf(pieces: ScriptedPiece[], { inputTokens }: SeenRequest): ScriptedUsage | null {
  const stated = pieces.findLast((piece) => piece.kind === 'usage');
  if (stated) return stated.usage;
  const written = pieces.map((piece) => ('text' in piece ? piece.text : 'json' in piece ? piece.json : '')).join('');
  return { input: inputTokens, cacheRead: 0, cacheWrite: 0, output: tokensOf(written.length) };
}
