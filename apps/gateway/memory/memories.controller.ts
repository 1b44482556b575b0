import { Controller, Inject } from '@nestjs/common';
import { found, MemoryConflict, type Actor, type Memory, type MemoryAuthor, type MemoryView } from '#protocol';
import { SETTINGS, type Settings } from '#settings';
import type { TenantTx } from '#store';
import type { Call } from '../http/call.ts';
import { checkExpected } from '../http/expected.ts';
import { Serves } from '../http/route.ts';

const EXCERPT_CHARS = 240;

const authorOf = ({ type, id, name }: Actor): MemoryAuthor =>
  type === 'member' ? { type: 'user_actor', user_id: id, name } : { type: 'api_actor', api_key_id: id, name };

const inView = (memory: Memory, view: MemoryView): Memory => (view === 'full' ? memory : { ...memory, content: null });

/** For the audit trail, which holds neither path nor content because it cannot be redacted. */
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
export class MemoriesController {
  constructor(@Inject(SETTINGS) private readonly settings: Settings) {}

  @Serves('createMemory')
  create(call: Call<'createMemory'>) {
    const most = this.settings.PADDOCK_MAX_STORE_MEMORIES;
    return call.commit(async (tx) => {
      const store = await lockStore(tx, call.params.id);
      const memory = await tx.memories.create(store, call.body, authorOf(call.caller.actor), most);
      call.audit(tx, 'memory.created', memory.id, reference(memory));
      return inView(memory, call.query.view);
    });
  }

  @Serves('listMemories')
  list(call: Call<'listMemories'>) {
    return call.read(async (tx) => tx.memories.list((await requireStore(tx, call.params.id)).id, call.query));
  }

  @Serves('searchMemories')
  search(call: Call<'searchMemories'>) {
    const { query, limit } = call.query;
    return call.read(async (tx) => {
      const { id } = await requireStore(tx, call.params.id);
      return { data: await tx.memoryIndex.search([id], query, { matches: limit, excerptChars: EXCERPT_CHARS }) };
    });
  }

  @Serves('getMemory')
  async get(call: Call<'getMemory'>) {
    return inView(await call.read((tx) => requireMemory(tx, call.params)), call.query.view);
  }

  @Serves('updateMemory')
  update(call: Call<'updateMemory'>) {
    const { path, content, precondition } = call.body;
    return call.commit(async (tx) => {
      const store = await lockStore(tx, call.params.id);
      const current = await requireMemory(tx, call.params);
      checkExpected(call.body, current);
      const text = { path: path ?? current.path, content: content ?? current.content ?? '' };
      // A write that is repeated succeeds, although its first success has made its precondition false.
      const changes = text.path !== current.path || text.content !== current.content;
      if (changes) requireHash(current, precondition?.content_sha256, 'precondition');
      const memory = await tx.memories.update(store, current, text, authorOf(call.caller.actor));
      if (changes) call.audit(tx, 'memory.updated', memory.id, reference(memory));
      return inView(memory, call.query.view);
    });
  }

  @Serves('deleteMemory')
  delete(call: Call<'deleteMemory'>) {
    return call.commit(async (tx) => {
      const store = await lockStore(tx, call.params.id);
      const memory = await requireMemory(tx, call.params);
      requireHash(memory, call.query.expected_content_sha256, 'expected_content_sha256');
      const memory_version_id = await tx.memories.delete(store, memory, authorOf(call.caller.actor));
      call.audit(tx, 'memory.deleted', memory.id, reference({ ...memory, memory_version_id }));
      return { id: memory.id, type: 'memory_deleted' as const };
    });
  }

  @Serves('listMemoryVersions')
  versions(call: Call<'listMemoryVersions'>) {
    return call.read(async (tx) => tx.memoryVersions.list((await requireStore(tx, call.params.id)).id, call.query));
  }

  @Serves('getMemoryVersion')
  async version(call: Call<'getMemoryVersion'>) {
    const { id, version } = call.params;
    const read = await call.read((tx) => tx.memoryVersions.get(id, version, call.query.view));
    return found(read, 'version in this store', version);
  }

  @Serves('redactMemoryVersion')
  redact(call: Call<'redactMemoryVersion'>) {
    const { id, version: versionId } = call.params;
    return call.commit(async (tx) => {
      const store = await lockStore(tx, id);
      const version = found(await tx.memoryVersions.get(id, versionId, 'basic'), 'version in this store', versionId);
      if (version.redacted_at) return version;
      call.audit(tx, 'memory.redacted', version.memory_id, { memory_store_id: id, memory_version_id: versionId });
      return tx.memoryVersions.redact(store, version, authorOf(call.caller.actor));
    });
  }
}
