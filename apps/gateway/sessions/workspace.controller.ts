import { posix } from 'node:path';
import { Controller, type OnModuleInit } from '@nestjs/common';
import { ApiError, invalidRequest, newId } from '#protocol';
import { getSession } from '#sessions';
import { poolOf, type WorkspaceRead, type WorkspaceReadResult } from '#store';
import { download } from '../http/download.ts';
import { Serves, type ApiRequest } from '../http/route.ts';
import { Service } from '../http/service.ts';

const CHUNK_BYTES = 1024 * 1024;
const REPLY_TIMEOUT_MS = 5000;
const ATTEMPTS = 2;

type ReadTarget = Omit<WorkspaceRead, 'errandId' | 'asker' | 'offset' | 'length'> & { pool: string };
type WorkspaceChunk = Extract<WorkspaceReadResult, { kind: 'file' }>;

/** The gateway has no access to workspaces. It asks a worker for one bounded chunk at a time, as the client reads. */
@Controller()
export class WorkspaceController extends Service implements OnModuleInit {
  private readonly replyTo = newId('req');
  private readonly pending = new Map<string, (answer: WorkspaceReadResult) => void>();

  async onModuleInit(): Promise<void> {
    const forever = new AbortController().signal;
    await this.store.bus.subscribe(
      'answers',
      this.replyTo,
      (message) => message && this.pending.get(message.errandId)?.(message.answer),
      forever,
    );
  }

  @Serves('readWorkspace')
  async read(request: ApiRequest<'readWorkspace'>) {
    const { id } = request.params;
    const { path } = request.query;
    const [sessionId, tenant] = await request.read(async (tx) => {
      const { lineage } = await getSession(tx, id);
      return [lineage?.rootId ?? id, await tx.account.get()] as const;
    });
    const target = { tenantId: tenant.id, tenantNumber: tenant.number, pool: poolOf(tenant.quotas), sessionId, path };
    const answer = await this.readChunk(target, 0);
    switch (answer.kind) {
      case 'folder':
        return {
          type: 'folder' as const,
          path: posix.resolve('/workspace', path),
          entries: answer.entries,
          truncated: answer.truncated,
        };
      case 'file':
        return download(request.reply, path, this.chunks(target, answer), answer.size);
      case 'missing':
        throw new ApiError(
          'not_found',
          `path: the workspace has nothing at ${JSON.stringify(path)}. Leave path out to list its top folder.`,
        );
      case 'refused':
        throw invalidRequest(`path: ${answer.reason}`);
      case 'failed':
        throw new ApiError('unavailable', answer.reason);
    }
  }

  private async *chunks(target: ReadTarget, first: WorkspaceChunk): AsyncGenerator<Buffer> {
    for (let offset = 0, chunk: WorkspaceReadResult = first; offset < first.size;) {
      if (offset > 0) chunk = await this.readChunk(target, offset);
      // If the file has changed, break off the download, so that it never mixes two versions.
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

  private async readChunk({ pool, ...read }: ReadTarget, offset: number): Promise<WorkspaceReadResult> {
    const errandId = newId('req');
    let timer: NodeJS.Timeout | undefined;
    try {
      for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
        const answer = await new Promise<WorkspaceReadResult | undefined>((resolve) => {
          this.pending.set(errandId, resolve);
          timer = setTimeout(() => resolve(undefined), REPLY_TIMEOUT_MS);
          this.store.queues
            .add('errands', pool, { ...read, errandId, asker: this.replyTo, offset, length: CHUNK_BYTES })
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
      this.pending.delete(errandId);
    }
  }
}
