/** Rewrites the data of server-sent events, a line at a time. `rewrite` returns null for data that needs no change. */
export function rewritingData(rewrite: (data: string) => object | null): TransformStream<Uint8Array, Uint8Array> {
  const decoder = new TextDecoder();
  const rewriteLine = (line: string): string => {
    const data = line.startsWith('data:') ? rewrite(line.slice('data:'.length)) : null;
    return data ? `data: ${JSON.stringify(data)}` : line;
  };
  const rewriteLines = (lines: string) => Buffer.from(lines.split('\n').map(rewriteLine).join('\n'));
  let unfinished = '';
  return new TransformStream({
    transform(bytes, output) {
      const text = decoder.decode(bytes, { stream: true });
      const end = text.lastIndexOf('\n') + 1;
      if (end > 0) {
        output.enqueue(rewriteLines(unfinished + text.slice(0, end)));
        unfinished = '';
      }
      unfinished += text.slice(end);
    },
    flush: (output) => output.enqueue(rewriteLines(`${unfinished}\n\n`)),
  });
}
