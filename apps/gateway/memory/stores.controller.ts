import { Controller } from '@nestjs/common';
import { found, patchMetadata } from '#protocol';
import { refuseIfArchived } from '#store';
import { checkExpected } from '../http/expected.ts';
import { Serves, type ApiRequest } from '../http/route.ts';

@Controller()
export class MemoryStoresController {
  @Serves('createMemoryStore')
  create(request: ApiRequest<'createMemoryStore'>) {
    return request.commit(async (tx) =>
      request.audited(tx, 'memory_store.created', await tx.memoryStores.create(request.body)),
    );
  }

  @Serves('listMemoryStores')
  list(request: ApiRequest<'listMemoryStores'>) {
    return request.read((tx) => tx.memoryStores.list(request.query));
  }

  @Serves('getMemoryStore')
  get(request: ApiRequest<'getMemoryStore'>) {
    return request.find('memory store', (tx, id) => tx.memoryStores.get(id));
  }

  @Serves('updateMemoryStore')
  update(request: ApiRequest<'updateMemoryStore'>) {
    const { id } = request.params;
    const { name, description, metadata } = request.body;
    return request.commit(async (tx) => {
      const current = found(await tx.memoryStores.lock(id), 'memory store', id);
      refuseIfArchived(current);
      checkExpected(request.body, current);
      const store = await tx.memoryStores.update(current, {
        name: name ?? current.name,
        description: description ?? current.description,
        metadata: patchMetadata(current.metadata, metadata),
      });
      return request.audited(tx, 'memory_store.updated', store);
    });
  }

  @Serves('archiveMemoryStore')
  archive(request: ApiRequest<'archiveMemoryStore'>) {
    const { id } = request.params;
    return request.commit(async (tx) => {
      const store = found(await tx.memoryStores.lock(id), 'memory store', id);
      if (store.archived_at) return store;
      request.audit(tx, 'memory_store.archived', id, { name: store.name });
      return tx.memoryStores.update(store, { archivedAt: new Date() });
    });
  }

  @Serves('deleteMemoryStore')
  delete(request: ApiRequest<'deleteMemoryStore'>) {
    const { id } = request.params;
    return request.commit(async (tx) => {
      const store = found(await tx.memoryStores.lock(id), 'memory store', id);
      await tx.memoryStores.delete(store);
      request.audit(tx, 'memory_store.deleted', id, { name: store.name, memory_count: store.paddock.memory_count });
      return { id, type: 'memory_store_deleted' as const };
    });
  }
}
