import { Controller } from '@nestjs/common';
import { found } from '#protocol';
import { refuseIfArchived } from '#store';
import type { Call } from '../http/call.ts';
import { checkExpected } from '../http/expected.ts';
import { patchMetadata } from '../http/metadata.ts';
import { Serves } from '../http/route.ts';

@Controller()
export class MemoryStoresController {
  @Serves('createMemoryStore')
  create(call: Call<'createMemoryStore'>) {
    return call.commit(async (tx) => {
      const store = await tx.memoryStores.create(call.body);
      call.audit(tx, 'memory_store.created', store.id, store);
      return store;
    });
  }

  @Serves('listMemoryStores')
  list(call: Call<'listMemoryStores'>) {
    return call.read((tx) => tx.memoryStores.list(call.query));
  }

  @Serves('getMemoryStore')
  async get(call: Call<'getMemoryStore'>) {
    const { id } = call.params;
    return found(await call.read((tx) => tx.memoryStores.get(id)), 'memory store', id);
  }

  @Serves('updateMemoryStore')
  update(call: Call<'updateMemoryStore'>) {
    const { id } = call.params;
    const { name, description, metadata } = call.body;
    return call.commit(async (tx) => {
      const current = found(await tx.memoryStores.lock(id), 'memory store', id);
      refuseIfArchived(current);
      checkExpected(call.body, current);
      const store = await tx.memoryStores.update(current, {
        name: name ?? current.name,
        description: description ?? current.description,
        metadata: patchMetadata(current.metadata, metadata),
      });
      call.audit(tx, 'memory_store.updated', id, store);
      return store;
    });
  }

  @Serves('archiveMemoryStore')
  archive(call: Call<'archiveMemoryStore'>) {
    const { id } = call.params;
    return call.commit(async (tx) => {
      const store = found(await tx.memoryStores.lock(id), 'memory store', id);
      if (store.archived_at) return store;
      call.audit(tx, 'memory_store.archived', id, { name: store.name });
      return tx.memoryStores.update(store, { archivedAt: new Date() });
    });
  }

  @Serves('deleteMemoryStore')
  delete(call: Call<'deleteMemoryStore'>) {
    const { id } = call.params;
    return call.commit(async (tx) => {
      const store = found(await tx.memoryStores.lock(id), 'memory store', id);
      await tx.memoryStores.delete(store);
      call.audit(tx, 'memory_store.deleted', id, { name: store.name, memory_count: store.paddock.memory_count });
      return { id, type: 'memory_store_deleted' as const };
    });
  }
}
