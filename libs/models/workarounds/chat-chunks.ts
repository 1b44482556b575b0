import { at, isObject, listAt, parseJson } from '#protocol';
import { rewritingData } from './data-lines.ts';

/**
 * Rewrites a Chat Completions stream into the form that the SDK reads. Servers give several calls one index or none,
 * send arguments as an object, and leave `choices` out of the chunk that holds the usage.
 */
export function normalizeChunks(): TransformStream<Uint8Array, Uint8Array> {
  const indexer = new CallIndexer();
  return rewritingData((data) => normalize(data, indexer));
}

function normalize(data: string, indexer: CallIndexer): object | null {
  if (!data.includes('"tool_calls"') && /"choices":\s*\[/.test(data)) return null;
  const chunk = parseJson(data);
  if (!isObject(chunk) || chunk.error) return null;
  chunk.choices ??= [];
  for (const call of listAt(listAt(chunk, 'choices')[0], 'delta', 'tool_calls').filter(isObject)) {
    const called = isObject(call.function) ? call.function : {};
    if (typeof (called.arguments ?? '') !== 'string') called.arguments = JSON.stringify(called.arguments);
    call.function = called;
    call.index = indexer.indexOf(call);
  }
  return chunk;
}

class CallIndexer {
  readonly #byId = new Map<string, number>();
  readonly #latest = new Map<unknown, number>();
  #count = 0;

  /** A piece starts a call if it has a name and a new id, or a name and neither an id nor an index. */
  indexOf(piece: Record<string, unknown>): number {
    const index = piece.index ?? null;
    const id = piece.id ? JSON.stringify([index, piece.id]) : null;
    const starts = Boolean(at(piece, 'function', 'name')) && (id !== null || index === null);
    const known = id === null ? undefined : this.#byId.get(id);
    const number = known ?? (starts ? undefined : this.#latest.get(index)) ?? this.#count++;
    if (id !== null) this.#byId.set(id, number);
    this.#latest.set(index, number).set(null, number);
    return number;
  }
}
