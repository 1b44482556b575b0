import { z } from 'zod';
import { archivable, Metadata, MetadataPatch } from '../common/fields.ts';

export const DisplayName = z.string().trim().min(1).max(255);

export const CreateVault = z.strictObject({ display_name: DisplayName, metadata: Metadata.optional() });
export type CreateVault = z.infer<typeof CreateVault>;

export const UpdateVault = z.strictObject({ display_name: DisplayName.nullish(), metadata: MetadataPatch.nullish() });

export const Vault = z.object({
  id: z.string(),
  type: z.literal('vault'),
  display_name: z.string(),
  metadata: z.record(z.string(), z.string()),
  ...archivable,
});
export type Vault = z.infer<typeof Vault>;
