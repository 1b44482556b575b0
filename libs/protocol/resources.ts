import { z } from 'zod';
import { Timestamp, unsupported } from './fields.ts';

const mounted = { id: z.string(), mount_path: z.string(), created_at: Timestamp, updated_at: Timestamp };

export const FileResource = z.object({ type: z.literal('file'), file_id: z.string(), ...mounted });
export type FileResource = z.infer<typeof FileResource>;

export const RepositoryResource = z.object({
  type: z.literal('github_repository'),
  url: z.string(),
  checkout: z
    .discriminatedUnion('type', [
      z.object({ type: z.literal('branch'), name: z.string() }),
      z.object({ type: z.literal('commit'), sha: z.string() }),
    ])
    .nullable(),
  ...mounted,
});
export type RepositoryResource = z.infer<typeof RepositoryResource>;

export const MemoryResource = z.object({
  type: z.literal('memory_store'),
  memory_store_id: z.string(),
  access: z.enum(['read_write', 'read_only']),
  name: z.string(),
  description: z.string(),
  instructions: z.string().nullable(),
  mount_path: z.null().describe('A store is reached with remember and recall, and never mounted.'),
});
export type MemoryResource = z.infer<typeof MemoryResource>;

export const SessionResource = z.discriminatedUnion('type', [FileResource, RepositoryResource, MemoryResource]);
export type SessionResource = z.infer<typeof SessionResource>;

export const ResourcesParams = unsupported('Paddock cannot mount files, repositories or memory stores yet');
