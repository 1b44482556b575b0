import { Controller } from '@nestjs/common';
import { found, MemoryConflict, type Actor, type Memory, type MemoryAuthor, type MemoryView } from '#protocol';
import type { TenantTx } from '#store';
import { checkExpected } from '../http/expected.ts';
import { Serves, type ApiRequest } from '../http/route.ts';
import { Service } from '../http/service.ts';

const EXCERPT_CHARS = 240;

const authorOf = ({ type, id, name }: Actor): MemoryAuthor =>
  type === 'member' ? { type: 'user_actor', user_id: id, name } : { type: 'api_actor', api_key_id: id, name };

const inView = (memory: Memory, view: MemoryView): Memory => (view === 'full' ? memory : { ...memory, content: null });

/** The audit details of a memory. They omit its path and content, because the audit trail cannot be redacted. */
const reference = ({ memory_store_id, memory_version_id }: Memory) => ({ memory_store_id, memory_version_id });

const requireStore = async (tx: TenantTx, id: string) => found(await tx.memoryStores.get(id), 'memory store', id);
const lockStore = async (tx: TenantTx, id: string) => found(await tx.memoryStores.lock(id), 'memory store', id);

const requireMemory = async (tx: TenantTx, { id, memory }: { id: string; memory: string }) =>
  found(await tx.memories.find(id, { id: memory }), 'memory in this store', memory);

function requireHash(memory: Memory, expected: string | undefined, field: string): void {
  if (expected === undefined || expected === memory.content_sha256) return;
  throw new MemoryConflict(
    'memory_precondition_failed',
    `${field}: does not match, so the memory has changed since you read it. Read it again, then retry.`,
  );
}

@Controller()
export class MemoriesController extends Service {
  @Serves('createMemory')
  create(request: ApiRequest<'createMemory'>) {
    const most = this.settings.PADDOCK_MAX_STORE_MEMORIES;
    return request.commit(async (tx) => {
      const store = await lockStore(tx, request.params.id);
      const memory = await tx.memories.create(store, request.body, authorOf(request.actor), most);
      request.audit(tx, 'memory.created', memory.id, reference(memory));
      return inView(memory, request.query.view);
    });
  }

  @Serves('listMemories')
  list(request: ApiRequest<'listMemories'>) {
    return request.read(async (tx) => tx.memories.list((await requireStore(tx, request.params.id)).id, request.query));
  }

  @Serves('searchMemories')
  search(request: ApiRequest<'searchMemories'>) {
    const { query, limit } = request.query;
    return request.read(async (tx) => {
      const { id } = await requireStore(tx, request.params.id);
      return { data: await tx.memoryIndex.search([id], query, { matches: limit, excerptChars: EXCERPT_CHARS }) };
    });
  }

  @Serves('getMemory')
  async get(request: ApiRequest<'getMemory'>) {
    return inView(await request.read((tx) => requireMemory(tx, request.params)), request.query.view);
  }

  @Serves('updateMemory')
  update(request: ApiRequest<'updateMemory'>) {
    const { path, content, precondition } = request.body;
    return request.commit(async (tx) => {
      const store = await lockStore(tx, request.params.id);
      const current = await requireMemory(tx, request.params);
      checkExpected(request.body, current);
      const text = { path: path ?? current.path, content: content ?? current.content ?? '' };
      // A repeated write succeeds, even though the first one has made its precondition false.
      const changes = text.path !== current.path || text.content !== current.content;
      if (changes) requireHash(current, precondition?.content_sha256, 'precondition');
      const memory = await tx.memories.update(store, current, text, authorOf(request.actor));
      if (changes) request.audit(tx, 'memory.updated', memory.id, reference(memory));
      return inView(memory, request.query.view);
    });
  }

  @Serves('deleteMemory')
  delete(request: ApiRequest<'deleteMemory'>) {
    return request.commit(async (tx) => {
      const store = await lockStore(tx, request.params.id);
      const memory = await requireMemory(tx, request.params);
      requireHash(memory, request.query.expected_content_sha256, 'expected_content_sha256');
      const memory_version_id = await tx.memories.delete(store, memory, authorOf(request.actor));
      request.audit(tx, 'memory.deleted', memory.id, reference({ ...memory, memory_version_id }));
      return { id: memory.id, type: 'memory_deleted' as const };
    });
  }

  @Serves('listMemoryVersions')
  versions(request: ApiRequest<'listMemoryVersions'>) {
    return request.read(async (tx) =>
      tx.memoryVersions.list((await requireStore(tx, request.params.id)).id, request.query),
    );
  }

  @Serves('getMemoryVersion')
  async version(request: ApiRequest<'getMemoryVersion'>) {
    const { id, version } = request.params;
    const read = await request.read((tx) => tx.memoryVersions.get(id, version, request.query.view));
    return found(read, 'version in this store', version);
  }

  @Serves('redactMemoryVersion')
  redact(request: ApiRequest<'redactMemoryVersion'>) {
    const { id, version: versionId } = request.params;
    return request.commit(async (tx) => {
      const store = await lockStore(tx, id);
      const version = found(await tx.memoryVersions.get(id, versionId, 'basic'), 'version in this store', versionId);
      if (version.redacted_at) return version;
      request.audit(tx, 'memory.redacted', version.memory_id, { memory_store_id: id, memory_version_id: versionId });
      return tx.memoryVersions.redact(store, version, authorOf(request.actor));
    });
  }
}
