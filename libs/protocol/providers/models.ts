import { z } from 'zod';
import { pageOf, QueryInt, Timestamp } from '../common/fields.ts';
import { Price } from './providers.ts';

export const FactSource = z
  .enum(['typed', 'provider', 'catalogue', 'default'])
  .describe("typed: in the provider's models. provider: from its own listing. default: nothing is known.");
export type FactSource = z.infer<typeof FactSource>;

const Lifecycle = z.enum(['active', 'deprecated', 'retired']);

/** The official client's ModelInfo, with Paddock's own fields beside it. */
export const AvailableModel = z.object({
  type: z.literal('model'),
  id: z.string().describe('As an agent names it: provider/id.'),
  display_name: z.string(),
  max_input_tokens: z.int(),
  max_tokens: z.int().nullable().describe('The most that it can write in one reply, if that is known.'),
  created_at: Timestamp.describe('The epoch, which stands for an unknown date of release.'),
  lifecycle: Lifecycle,
  deprecated_at: z.null(),
  retires_at: z.null(),
  line: z.null(),
  capabilities: z.null(),
  allowed_fallback_models: z.null(),
  context_window: z.int().describe('The same as max_input_tokens.'),
  price: Price.nullable().describe('Some models charge more for a long request, or at some times of day.'),
  sources: z.object({ context_window: FactSource, max_tokens: FactSource, price: FactSource }),
  scripted: z.boolean().describe('True for demo, which follows a script and is no real model.'),
  default: z.boolean(),
});
export type AvailableModel = z.infer<typeof AvailableModel>;

export const ModelQuery = z.object({
  limit: QueryInt(1, 1000).optional().describe('Without it, all are listed.'),
  after_id: z.string().optional(),
  before_id: z.string().optional(),
  lifecycle: z.union([Lifecycle.transform((one) => [one]), z.array(Lifecycle)]).optional(),
});
export type ModelQuery = z.infer<typeof ModelQuery>;

export const ModelPage = pageOf(AvailableModel).extend({
  has_more: z.boolean(),
  first_id: z.string().nullable(),
  last_id: z.string().nullable(),
});
export type ModelPage = z.infer<typeof ModelPage>;
