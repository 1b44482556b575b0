const LF = 0x0a;

/** Splits on the LF byte alone. `readline` also splits on U+2028, which JSON may hold unescaped. */
export class LineSplitter {
  #pieces: Buffer[] = [];
  #bytes = 0;

  constructor(
    private readonly maxBytes: number,
    private readonly onLine: (line: string) => void,
  ) {}

  /** Returns false if a line is over the limit, after which the caller must stop writing. */
  write(chunk: Buffer): boolean {
    for (let start = 0; start < chunk.length;) {
      const found = chunk.indexOf(LF, start);
      const end = found === -1 ? chunk.length : found;
      this.#bytes += end - start;
      if (this.#bytes > this.maxBytes) return false;
      this.#pieces.push(chunk.subarray(start, end));
      if (found !== -1) this.flush();
      start = end + 1;
    }
    return true;
  }

  flush(): void {
    const line = Buffer.concat(this.#pieces).toString();
    this.#pieces = [];
    this.#bytes = 0;
    if (line.trim()) this.onLine(line);
  }
}
