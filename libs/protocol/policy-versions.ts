import { z } from 'zod';
import { Actor } from './access.ts';
import { Timestamp } from './fields.ts';
import { PolicyDocument } from './policy.ts';

export const PolicyVersion = z.object({
  version: z.int(),
  policy: PolicyDocument,
  source: z.string().describe('The text as it was saved, with its comments.'),
  author: Actor,
  created_at: Timestamp,
});
export type PolicyVersion = z.infer<typeof PolicyVersion>;
