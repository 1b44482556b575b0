import { posix } from 'node:path';
import { Controller, type OnModuleInit } from '@nestjs/common';
import { found, newId, ApiError } from '#protocol';
import { poolOf, Store, type WorkspaceRead, type WorkspaceReadResult } from '#store';
import type { Call } from '../http/call.ts';
import { download } from '../http/download.ts';
import { Serves } from '../http/route.ts';

const CHUNK_BYTES = 1024 * 1024;
const ANSWER_MS = 5000;
const TRIES = 2;

type Asking = Omit<WorkspaceRead, 'errandId' | 'asker' | 'offset' | 'length'> & { pool: string };
type Chunk = Extract<WorkspaceReadResult, { kind: 'file' }>;

/** The gateway never touches a workspace. It asks a worker, one bounded chunk at a time, as fast as the client reads. */
@Controller()
export class WorkspaceController implements OnModuleInit {
  private readonly asker = newId('req');
  private readonly awaited = new Map<string, (answer: WorkspaceReadResult) => void>();

  constructor(private readonly store: Store) {}

  async onModuleInit(): Promise<void> {
    const forever = new AbortController().signal;
    await this.store.bus.subscribe(
      'answers',
      this.asker,
      (message) => message && this.awaited.get(message.errandId)?.(message.answer),
      forever,
    );
  }

  @Serves('readWorkspace')
  async read(call: Call<'readWorkspace'>) {
    const { id } = call.params;
    const { path } = call.query;
    const [sessionId, tenant] = await call.read(async (tx) => {
      const { lineage } = found(await tx.sessions.get(id), 'session', id);
      return [lineage?.rootId ?? id, await tx.account.get()] as const;
    });
    const asking = { tenantId: tenant.id, tenantNumber: tenant.number, pool: poolOf(tenant.quotas), sessionId, path };
    const answer = await this.ask(asking, 0);
    switch (answer.kind) {
      case 'folder':
        return {
          type: 'folder' as const,
          path: posix.resolve('/workspace', path),
          entries: answer.entries,
          truncated: answer.truncated,
        };
      case 'file':
        return download(call.reply, path, this.chunks(asking, answer), answer.size);
      case 'missing':
        throw new ApiError(
          'not_found',
          `path: the workspace has nothing at ${JSON.stringify(path)}. Leave path out to list its top folder.`,
        );
      case 'refused':
        throw new ApiError('invalid_request', `path: ${answer.reason}`);
      case 'failed':
        throw new ApiError('unavailable', answer.reason);
    }
  }

  private async *chunks(asking: Asking, first: Chunk): AsyncGenerator<Buffer> {
    for (let offset = 0, chunk: WorkspaceReadResult = first; offset < first.size;) {
      if (offset > 0) chunk = await this.ask(asking, offset);
      // Better a download that breaks off than one stitched from two versions of the file.
      if (
        chunk.kind !== 'file' ||
        chunk.modified_at !== first.modified_at ||
        chunk.size !== first.size ||
        !chunk.base64
      ) {
        throw new Error('The file changed or could not be read during its download');
      }
      const bytes = Buffer.from(chunk.base64, 'base64').subarray(0, first.size - offset);
      offset += bytes.length;
      yield bytes;
    }
  }

  private async ask({ pool, ...errand }: Asking, offset: number): Promise<WorkspaceReadResult> {
    const errandId = newId('req');
    let timer: NodeJS.Timeout | undefined;
    try {
      for (let tries = 0; tries < TRIES; tries++) {
        const answer = await new Promise<WorkspaceReadResult | undefined>((resolve) => {
          this.awaited.set(errandId, resolve);
          timer = setTimeout(() => resolve(undefined), ANSWER_MS);
          this.store.queues
            .add('errands', pool, { ...errand, errandId, asker: this.asker, offset, length: CHUNK_BYTES })
            .catch(() => undefined);
        });
        if (answer) return answer;
      }
      return {
        kind: 'failed',
        reason: 'No worker answered, and only a worker can read a workspace. Check that one is running.',
      };
    } finally {
      clearTimeout(timer);
      this.awaited.delete(errandId);
    }
  }
}
