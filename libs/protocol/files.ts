import { z } from 'zod';
import { Timestamp } from './fields.ts';

export const StoredFile = z.object({
  id: z.string(),
  type: z.literal('file'),
  filename: z.string().describe('For an output, its path within /mnt/session/outputs.'),
  mime_type: z.string(),
  size_bytes: z.int(),
  downloadable: z.literal(true),
  scope: z
    .object({ type: z.literal('session'), id: z.string() })
    .nullable()
    .describe('The session whose output it is. Null for an upload.'),
  created_at: Timestamp,
  expires_at: Timestamp.nullable(),
  paddock: z.object({ sha256: z.string() }),
});
export type StoredFile = z.infer<typeof StoredFile>;
