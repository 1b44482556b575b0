import { posix } from 'node:path';
import { Controller, Inject } from '@nestjs/common';
import { ApiError, found, invalidRequest, withDeadline } from '#protocol';
import { readWorkspace, RemoteSandbox, RunnerUnavailable, type WorkspaceContent } from '#sandbox';
import { runnerProblem } from '#sessions';
import { FairShare } from '#shares';
import { download } from '../http/download.ts';
import { Serves, type ApiRequest } from '../http/route.ts';
import { Service } from '../http/service.ts';
import { GatewayLinks } from '../runners/links.ts';

const CHUNK_BYTES = 1024 * 1024;
const CONCURRENT_READS = 8;
const READ_MS = 30_000;
const WAIT_LIMIT = {
  ms: 5000,
  error: () => new ApiError('unavailable', 'Too many workspaces are being read. Try again.'),
};

type ReadChunk = (offset: number) => Promise<WorkspaceContent>;

/** Reads a workspace inside a sandbox on its runner, one bounded chunk at a time, as the client reads. */
@Controller()
export class WorkspaceController extends Service {
  @Inject(GatewayLinks) private readonly links!: GatewayLinks;
  private readonly shares = new FairShare(CONCURRENT_READS, WAIT_LIMIT);

  @Serves('readWorkspace')
  async read(request: ApiRequest<'readWorkspace'>) {
    const { path } = request.query;
    const readChunk = await this.readerFor(request);
    const content = await readChunk(0);
    switch (content.kind) {
      case 'folder': {
        const { entries, truncated } = content;
        return { type: 'folder' as const, path: posix.resolve('/workspace', path), entries, truncated };
      }
      case 'file':
        return download(request.reply, path, chunksOf(readChunk, content), content.size);
      case 'missing':
        throw new ApiError(
          'not_found',
          `path: the workspace has nothing at ${JSON.stringify(path)}. Leave path out to list its top folder.`,
        );
      case 'refused':
        throw invalidRequest(`path: ${content.reason}`);
    }
  }

  private async readerFor(request: ApiRequest<'readWorkspace'>): Promise<ReadChunk> {
    const { id } = request.params;
    const { tenantId } = request.caller;
    const placement = found(await request.read((tx) => tx.placements.of(id)), 'session', id);
    const { rootId: sessionId, tenantNumber, hasFiles, runner, image } = placement;
    const isReachable = runner?.state === 'online' || runner?.state === 'draining';
    if (hasFiles && placement.runnerDeleted)
      throw new ApiError(
        'not_found',
        "The session's files are gone: the operator has deleted the runner that had them.",
      );
    if (hasFiles && !isReachable) throw new ApiError('unavailable', runnerProblem(placement)?.message ?? '');
    const sandbox = new RemoteSandbox({
      links: this.links,
      runnerId: isReachable ? runner.id : null,
      owner: { tenantId, sessionId, tenantNumber, image },
      hasFiles,
    });
    return (offset) =>
      this.shares.within(tenantId, () => {
        const signal = withDeadline(request.signal, READ_MS);
        const wanted = { path: request.query.path, offset, length: CHUNK_BYTES, signal };
        return readWorkspace(sandbox, wanted).catch((err: unknown) => {
          if (err instanceof RunnerUnavailable) throw new ApiError('unavailable', err.message);
          this.logger.warn({ err, tenantId, sessionId }, 'A workspace could not be read');
          throw new ApiError('unavailable', "The session's runner could not read the workspace. Try again.");
        });
      });
  }
}

async function* chunksOf(read: ReadChunk, first: WorkspaceContent & { kind: 'file' }): AsyncGenerator<Buffer> {
  for (let offset = 0, chunk: WorkspaceContent = first; offset < first.size;) {
    if (offset > 0) chunk = await read(offset);
    // If the file has changed, break off the download, so that it never mixes two versions.
    if (
      chunk.kind !== 'file' ||
      chunk.modified_at !== first.modified_at ||
      chunk.size !== first.size ||
      !chunk.bytes.length
    )
      throw new Error('The file changed or could not be read during its download');
    const bytes = chunk.bytes.subarray(0, first.size - offset);
    offset += bytes.length;
    yield bytes;
  }
}
