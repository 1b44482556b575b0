import { z } from 'zod';
import { Name, refuse, Timestamp } from '../common/fields.ts';
import {
  CredentialsType,
  ExtraBody,
  ExtraHeaders,
  ExtraHeadersPatch,
  HeaderText,
  ProviderCredentials,
} from './secrets.ts';
import { ProviderType } from './types.ts';

const PerMillion = z.number().min(0).max(1_000_000);

export const Price = z
  .strictObject({
    input: PerMillion,
    output: PerMillion,
    cache_read: PerMillion.optional(),
    cache_write: PerMillion.optional(),
  })
  .describe(
    "USD a million tokens. A cache price that is left out follows the catalogue's discount, or else is the input price.",
  );
export type Price = z.infer<typeof Price>;

export const ProviderModel = z.strictObject({
  id: Name,
  base_model: Name.optional().describe("The model behind an id of your own, such as a deployment's name."),
  context_window: z.int().min(1000).max(100_000_000).optional(),
  max_output_tokens: z.int().min(1).max(10_000_000).optional(),
  price: Price.optional(),
});
export type ProviderModel = z.infer<typeof ProviderModel>;

/** What a provider itself says about one of its models. */
export interface ReportedModel extends Omit<ProviderModel, 'id'> {
  thinks?: boolean;
}

/** By the model's id. `*` stands for any id, on a server that has one model and answers to every name. */
export type ReportedModels = Record<string, ReportedModel>;

const BaseUrl = z
  .url({ protocol: /^https?$/, error: 'must be an http or https URL, such as https://llm.example.com/v1' })
  .max(2000)
  .refine((url) => !/^[^/]*\/\/[^/?#]*@/.test(url), 'must not hold credentials; send the key as api_key');

const Models = z
  .array(z.union([ProviderModel, Name.transform((id): ProviderModel => ({ id }))]))
  .max(1000)
  .superRefine((models, context) => {
    const seen = new Set<string>();
    for (const [index, { id }] of models.entries()) {
      if (seen.has(id)) refuse(context, `${JSON.stringify(id)} is listed twice. Remove one`, index, 'id');
      seen.add(id);
    }
  });

/**
 * Merges `given` into a provider's models. A model that is already listed keeps the fields that are not given. Release
 * 0.1.0 could store an id twice, and used the first, so later repeats are dropped.
 */
export function withModels(listed: readonly ProviderModel[], given: readonly ProviderModel[]): ProviderModel[] {
  const models = new Map<string, ProviderModel>();
  for (const model of listed) if (!models.has(model.id)) models.set(model.id, model);
  for (const model of given) {
    const old = models.get(model.id);
    models.set(model.id, { ...old, ...model, ...(model.price && { price: { ...old?.price, ...model.price } }) });
  }
  return [...models.values()];
}

export const CreateProvider = z.strictObject({
  name: z.string().regex(/^[A-Za-z0-9][\w.-]{0,63}$/, 'must be 1 to 64 letters, digits, dots, dashes or underscores'),
  type: ProviderType,
  base_url: BaseUrl.nullish(),
  api_key: HeaderText.nullish(),
  credentials: ProviderCredentials.nullish().describe('In place of api_key.'),
  extra_headers: ExtraHeaders.nullish().describe('Sent with every request.'),
  extra_body: ExtraBody.nullish().describe("Merged into every model request's body. A null removes the field."),
  models: Models.optional(),
});
export type CreateProvider = z.infer<typeof CreateProvider>;

export const UpdateProvider = CreateProvider.omit({ name: true, type: true }).extend({
  extra_headers: ExtraHeadersPatch.nullish().describe('A header that is left out stays, and a null value removes one.'),
});
export type UpdateProvider = z.infer<typeof UpdateProvider>;

export const Provider = z.object({
  id: z.string(),
  name: z.string(),
  type: ProviderType,
  base_url: z.string().nullable(),
  has_api_key: z.boolean(),
  credentials_type: CredentialsType.nullable(),
  extra_header_names: z.array(z.string()),
  extra_body_names: z.array(z.string()),
  models: z.array(ProviderModel),
  shared: z.boolean().describe('Made by the operator, for all tenants.'),
  created_at: Timestamp,
  updated_at: Timestamp,
});
export type Provider = z.infer<typeof Provider>;

export const TestProvider = z.strictObject({
  model: z.union([Name, ProviderModel]).optional().describe('By default its first. It need not be listed yet.'),
});

export const ProviderTest = z.object({
  ok: z.boolean(),
  message: z.string().describe('What happened, and for a failure what to change.'),
  model: z.string().nullable().describe('The model that was asked to call a tool.'),
  available_models: z.array(z.string()).describe('What the provider says that it serves.'),
});
export type ProviderTest = z.infer<typeof ProviderTest>;
