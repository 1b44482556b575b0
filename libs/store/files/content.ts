// Each chunk of a file is read or written in its own transaction, so that memory use stays flat and a slow client holds
// no connection.
import { createHash } from 'node:crypto';
import { newId, notFound, type StoredFile } from '#protocol';
import type { TransactWith } from '../tenancy/scope.ts';
import type { Chunk, FileDetails, Files } from './files.ts';

const CHUNK_BYTES = 1024 * 1024;

type TransactFiles = TransactWith<{ files: Files }>;

export async function* contentOf({ id, size_bytes }: StoredFile, transact: TransactFiles): AsyncGenerator<Buffer> {
  for (let start = 0; start < size_bytes;) {
    const bytes = await transact((tx) => tx.files.chunk(id, start));
    if (!bytes) throw notFound('file', id);
    start += bytes.length;
    yield bytes;
  }
}

/** A file that is being uploaded. The caller must `close` it. */
export class FileDraft {
  private readonly fileId = newId('file');
  private readonly hash = createHash('sha256');
  private readonly buffer = Buffer.allocUnsafe(CHUNK_BYTES);
  private filled = 0;
  private start = 0;
  private begun = false;

  constructor(
    private readonly transact: TransactFiles,
    private readonly storageMb: number,
  ) {}

  get sha256(): string {
    return this.hash.copy().digest('hex');
  }

  async write(bytes: Buffer): Promise<void> {
    this.hash.update(bytes);
    for (let offset = 0; offset < bytes.length;) {
      if (this.filled === CHUNK_BYTES) await this.flush();
      const copied = bytes.copy(this.buffer, this.filled, offset);
      this.filled += copied;
      offset += copied;
    }
  }

  /** Writes the last chunk in the caller's transaction, so a small file needs no other. */
  finish(tx: { files: Files }, details: FileDetails): Promise<StoredFile> {
    return tx.files.finish(this.chunk, { ...details, sha256: this.sha256 }, this.storageMb);
  }

  /** Removes the chunks unless `finish` has committed. If removing fails, they expire later. */
  async close(): Promise<void> {
    if (this.begun) await this.transact(async (tx) => tx.files.deleteUnfinished(this.fileId)).catch(() => undefined);
  }

  private get chunk(): Chunk {
    return { fileId: this.fileId, start: this.start, bytes: this.buffer.subarray(0, this.filled) };
  }

  private async flush(): Promise<void> {
    this.begun = true;
    await this.transact((tx) => tx.files.append(this.chunk, this.storageMb));
    this.start += this.filled;
    this.filled = 0;
  }
}
