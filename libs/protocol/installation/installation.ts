import { z } from 'zod';
import { Timestamp } from '../common/fields.ts';

export const SecretKeyStatus = z.object({
  key_id: z.string().describe('Of the key with which this gateway encrypts. It gives nothing of the key away.'),
  keys_file: z.boolean().describe('Whether the key comes from PADDOCK_KEYS_FILE, and so can change without a restart.'),
  secrets: z
    .object({ current: z.int(), spare: z.int(), unreadable: z.int() })
    .describe('How many stored secrets are under that key, under a spare one, and under none that this gateway has.'),
});
export type SecretKeyStatus = z.infer<typeof SecretKeyStatus>;

export const ResealResult = SecretKeyStatus.extend({ resealed: z.int().describe('How many this request moved.') });
export type ResealResult = z.infer<typeof ResealResult>;

export const WorkerStatus = z.object({
  id: z.string(),
  pool: z.string(),
  last_seen_at: Timestamp,
  alive: z.boolean().describe('Whether it was seen within PADDOCK_LEASE_SECONDS.'),
  turns: z.int().describe('How many turns it is driving.'),
});
export type WorkerStatus = z.infer<typeof WorkerStatus>;
