import { z } from 'zod';
import { collection } from '../common/collection.ts';
import { deleted, pageOf, QueryInt } from '../common/fields.ts';
import { defineRoutes } from '../common/route.ts';
import {
  CreateMemory,
  CreateMemoryStore,
  DeleteMemoryQuery,
  Memory,
  MemoryListItem,
  MemoryMatch,
  MemoryQuery,
  MemorySearch,
  MemoryStore,
  MemoryStoreQuery,
  MemoryVersion,
  MemoryVersionQuery,
  MemoryView,
  UpdateMemory,
  UpdateMemoryStore,
} from './memory.ts';

const viewing = (fallback: MemoryView) => z.object({ view: MemoryView.default(fallback) });

const stores = collection('/v1/memory_stores', MemoryStore, { read: 'developer', write: 'developer' });
const memories = collection('/v1/memory_stores/:id/memories', Memory, {
  read: 'developer',
  write: 'developer',
  id: 'memory',
});
const versions = collection('/v1/memory_stores/:id/memory_versions', MemoryVersion, {
  read: 'developer',
  write: 'developer',
  id: 'version',
});

export const memoryRoutes = defineRoutes({
  createMemoryStore: stores.create('Create a memory store', CreateMemoryStore),
  listMemoryStores: stores.list('List memory stores', MemoryStoreQuery),
  getMemoryStore: stores.get('Get a memory store'),
  updateMemoryStore: stores.update('Change a memory store', UpdateMemoryStore),
  archiveMemoryStore: stores.archive('Archive a memory store, which can then be read but not written'),
  deleteMemoryStore: stores.delete(
    'Delete a memory store with its memories and their versions',
    deleted('memory_store_deleted'),
  ),
  searchMemories: {
    method: 'GET',
    path: '/v1/memory_stores/:id/search',
    access: 'developer',
    summary: 'Search a memory store as recall does, best match first',
    query: z.object({ query: MemorySearch, limit: QueryInt(1, 50).default(20) }),
    reply: z.object({ data: z.array(MemoryMatch) }),
  },

  createMemory: { ...memories.create('Create a memory', CreateMemory), query: viewing('basic') },
  listMemories: { ...memories.list('List memories by path', MemoryQuery), reply: pageOf(MemoryListItem) },
  getMemory: { ...memories.get('Get a memory'), query: viewing('full') },
  updateMemory: { ...memories.update('Change or move a memory', UpdateMemory), query: viewing('basic') },
  deleteMemory: {
    ...memories.delete('Delete a memory; its versions stay', deleted('memory_deleted')),
    query: DeleteMemoryQuery,
  },

  listMemoryVersions: versions.list("List the changes to a store's memories, newest first", MemoryVersionQuery),
  getMemoryVersion: { ...versions.get('Get a version of a memory'), query: viewing('full') },
  redactMemoryVersion: {
    method: 'POST',
    path: '/v1/memory_stores/:id/memory_versions/:version/redact',
    access: 'developer',
    summary: "Erase a past version's content and path",
    reply: MemoryVersion,
  },
});
