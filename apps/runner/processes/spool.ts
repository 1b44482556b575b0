const BLOCK_BYTES = 32 * 1024;

/** One stream of a process's output, by offset. It keeps the start and the latest, and drops what lies between. */
export class Spool {
  /** How many bytes were ever written. */
  length = 0;
  readonly #blocks = new Map<number, Buffer>();
  readonly #headBlocks: number;
  /** The blocks between the head and this one have been dropped. */
  #firstTailBlock: number;

  constructor(private readonly keep: { headBytes: number; tailBytes: number }) {
    this.#firstTailBlock = this.#headBlocks = Math.ceil(keep.headBytes / BLOCK_BYTES);
  }

  write(chunk: Buffer): void {
    for (let copied = 0; copied < chunk.length;) {
      const index = Math.floor(this.length / BLOCK_BYTES);
      const block = this.#blocks.get(index) ?? Buffer.allocUnsafe(BLOCK_BYTES);
      this.#blocks.set(index, block);
      const count = chunk.copy(block, this.length % BLOCK_BYTES, copied);
      copied += count;
      this.length += count;
    }
    this.dropBefore(this.length - this.keep.tailBytes);
  }

  /** Drops what is before `offset`, except for the head. */
  dropBefore(offset: number): void {
    while (this.#firstTailBlock < Math.floor(offset / BLOCK_BYTES)) this.#blocks.delete(this.#firstTailBlock++);
  }

  /** The first piece that is kept at or after `from`. It is empty if there is none. Its bytes never change. */
  read(from: number): { offset: number; bytes: Buffer } {
    const isDropped = !this.#blocks.has(Math.floor(from / BLOCK_BYTES)) && from >= this.#headBlocks * BLOCK_BYTES;
    const offset = Math.min(this.length, isDropped ? Math.max(from, this.#firstTailBlock * BLOCK_BYTES) : from);
    const start = offset % BLOCK_BYTES;
    const block = this.#blocks.get(Math.floor(offset / BLOCK_BYTES)) ?? Buffer.alloc(0);
    return { offset, bytes: block.subarray(start, start + this.length - offset) };
  }
}
