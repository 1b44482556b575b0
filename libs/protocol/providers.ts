import { z } from 'zod';
import { Name, Timestamp } from './fields.ts';

export const ProviderType = z.enum(['anthropic', 'openai', 'google', 'openai_compatible']);
export type ProviderType = z.infer<typeof ProviderType>;

const PerMillion = z.number().min(0).max(1_000_000);

export const Price = z
  .strictObject({
    input: PerMillion,
    output: PerMillion,
    cache_read: PerMillion.optional(),
    cache_write: PerMillion.optional(),
  })
  .describe('USD a million tokens. A cache price that is left out is the input price.');
export type Price = z.infer<typeof Price>;

export const ProviderModel = z.strictObject({
  id: Name,
  context_window: z.int().min(1000).max(100_000_000).optional(),
  max_output_tokens: z.int().min(1).max(10_000_000).optional(),
  price: Price.optional(),
});
export type ProviderModel = z.infer<typeof ProviderModel>;

const BaseUrl = z
  .url({ protocol: /^https?$/, error: 'must be an http or https URL, such as https://llm.example.com/v1' })
  .max(2000)
  .refine((url) => !/^[^/]*\/\/[^/?#]*@/.test(url), 'must not hold credentials; send the key as api_key');

const ApiKey = z
  .string()
  .trim()
  .max(8192)
  .regex(/^[ -~]*$/, 'must be printable ASCII on one line; copy the key again');

const Models = z.array(z.union([ProviderModel, Name.transform((id): ProviderModel => ({ id }))])).max(1000);

export const CreateProvider = z.strictObject({
  name: z.string().regex(/^[A-Za-z0-9][\w.-]{0,63}$/, 'must be 1 to 64 letters, digits, dots, dashes or underscores'),
  type: ProviderType,
  base_url: BaseUrl.nullish(),
  api_key: ApiKey.nullish(),
  models: Models.optional(),
});
export type CreateProvider = z.infer<typeof CreateProvider>;

export const UpdateProvider = CreateProvider.pick({ base_url: true, api_key: true, models: true });
export type UpdateProvider = z.infer<typeof UpdateProvider>;

export const Provider = z.object({
  id: z.string(),
  name: z.string(),
  type: ProviderType,
  base_url: z.string().nullable(),
  has_api_key: z.boolean(),
  models: z.array(ProviderModel),
  shared: z.boolean().describe('Made by the operator, for all tenants.'),
  created_at: Timestamp,
  updated_at: Timestamp,
});
export type Provider = z.infer<typeof Provider>;

export const TestProvider = z.strictObject({ model: Name.optional() });

export const ProviderTest = z.object({
  ok: z.boolean(),
  message: z.string().describe('What happened, and for a failure what to change.'),
  model: z.string().nullable().describe('The model that was sent one short request.'),
  available_models: z.array(z.string()).describe('What the provider says that it serves.'),
});
export type ProviderTest = z.infer<typeof ProviderTest>;

export const AvailableModel = z.object({
  id: z.string().describe('As an agent names it: provider/id.'),
  display_name: z.string(),
  context_window: z.int(),
  price: Price.nullable(),
  scripted: z.boolean().describe('True for demo, which follows a script and is no real model.'),
  default: z.boolean(),
});
export type AvailableModel = z.infer<typeof AvailableModel>;
