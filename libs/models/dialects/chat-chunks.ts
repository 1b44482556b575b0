import { at, isObject, listAt, parseJson } from '#protocol';

/**
 * Rewrites a Chat Completions stream into the form that the SDK reads. Servers give several calls one index or none,
 * send arguments as an object, and leave `choices` out of the chunk that holds the usage.
 */
export function regularChunks(): TransformStream<Uint8Array, Uint8Array> {
  const decoder = new TextDecoder();
  const numbers = new CallNumbers();
  const rewrite = (lines: string) =>
    Buffer.from(
      lines
        .split('\n')
        .map((line) => regular(line, numbers) ?? line)
        .join('\n'),
    );
  let unfinished = '';
  return new TransformStream({
    transform(bytes, output) {
      const text = decoder.decode(bytes, { stream: true });
      const end = text.lastIndexOf('\n') + 1;
      if (end > 0) {
        output.enqueue(rewrite(unfinished + text.slice(0, end)));
        unfinished = '';
      }
      unfinished += text.slice(end);
    },
    flush: (output) => output.enqueue(rewrite(`${unfinished}\n\n`)),
  });
}

/** Null if the line needs no change. */
function regular(line: string, numbers: CallNumbers): string | null {
  if (!line.startsWith('data:') || (!line.includes('"tool_calls"') && /"choices":\s*\[/.test(line))) return null;
  const chunk = parseJson(line.slice('data:'.length));
  if (!isObject(chunk) || chunk.error) return null;
  chunk.choices ??= [];
  for (const call of listAt(listAt(chunk, 'choices')[0], 'delta', 'tool_calls').filter(isObject)) {
    const called = isObject(call.function) ? call.function : {};
    if (typeof (called.arguments ?? '') !== 'string') called.arguments = JSON.stringify(called.arguments);
    call.function = called;
    call.index = numbers.of(call);
  }
  return `data: ${JSON.stringify(chunk)}`;
}

class CallNumbers {
  readonly #byId = new Map<string, number>();
  readonly #latest = new Map<unknown, number>();
  #count = 0;

  /** A piece starts a call if it has a name and a new id, or a name and nothing else to tell it by. */
  of(piece: Record<string, unknown>): number {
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
