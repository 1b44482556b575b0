import { z } from 'zod';
import { Name, Timestamp } from '../common/fields.ts';
import { Email, NewInvitation } from '../members/members.ts';
import { COUNTED_QUOTAS } from './default-quotas.ts';

const sandbox = {
  memory_mb: z.int().min(32).max(100_000_000),
  processes: z.int().min(16).max(4_000_000).describe('Threads count too.'),
  cpus: z.number().min(0.01).max(10_000),
  disk_mb: z.int().min(1).max(1_000_000_000),
};

export const SandboxQuota = z
  .strictObject(sandbox)
  .partial()
  .describe("For each of the tenant's sessions. What it leaves out is the runner's setting.");
export type SandboxQuota = z.infer<typeof SandboxQuota>;

export const PoolName = z
  .string()
  .regex(/^[a-z0-9][a-z0-9-]{0,31}$/, 'must be 1 to 32 lower-case letters, digits or dashes');

const quotas = {
  storage_mb: z.int().min(1).max(1_000_000_000),
  workspaces_mb: z
    .int()
    .min(1)
    .max(1_000_000_000)
    .describe('The disk that all its sessions take on runners, archived ones too.'),
  max_concurrent_turns: z.int().min(1).max(1_000_000),
  requests_per_minute: z.int().min(1).max(100_000_000),
  max_connections: z.int().min(1).max(10_000_000).describe('Open sockets and event streams.'),
  pool: PoolName,
  private_hosts: z.array(z.string().trim().min(1).max(300)).max(100),
  sandbox: SandboxQuota,
  unlimited: z
    .array(z.enum(COUNTED_QUOTAS))
    .max(COUNTED_QUOTAS.length)
    .describe('The quotas that are lifted. It is replaced as a whole.'),
};

export const Quotas = z.object(quotas).partial();
export type Quotas = z.infer<typeof Quotas>;

const QuotasPatch = z
  .strictObject({
    storage_mb: quotas.storage_mb.nullish(),
    workspaces_mb: quotas.workspaces_mb.nullish(),
    max_concurrent_turns: quotas.max_concurrent_turns.nullish(),
    max_connections: quotas.max_connections.nullish(),
    pool: quotas.pool.nullish(),
    private_hosts: quotas.private_hosts.nullish(),
    requests_per_minute: quotas.requests_per_minute.nullish(),
    unlimited: quotas.unlimited.nullish(),
    sandbox: z
      .strictObject({
        memory_mb: sandbox.memory_mb.nullish(),
        processes: sandbox.processes.nullish(),
        cpus: sandbox.cpus.nullish(),
        disk_mb: sandbox.disk_mb.nullish(),
      })
      .nullish(),
  })
  .describe('A quota or a sandbox limit that is left out stays as it is; null puts it back to its default.');
export type QuotasPatch = z.infer<typeof QuotasPatch>;

export const CreateTenant = z.strictObject({
  name: Name,
  quotas: QuotasPatch.optional(),
  policy: z
    .union([z.string(), z.record(z.string(), z.unknown())])
    .optional()
    .describe("A policy document, its YAML text, or a preset's name: open, cautious or strict."),
  admin_email: Email.optional().describe('Invites this person as the first admin.'),
  demo: z.boolean().optional().describe('Whether the tenant has the scripted model named demo.'),
});
export type CreateTenant = z.infer<typeof CreateTenant>;

export const UpdateTenant = z.strictObject({
  name: Name.optional(),
  quotas: QuotasPatch.optional(),
  suspended: z.boolean().optional(),
});
export type UpdateTenant = z.infer<typeof UpdateTenant>;

const QuotasInForce = z
  .object({
    max_concurrent_turns: z.int().nullable(),
    requests_per_minute: z.int().nullable(),
    max_connections: z.int().nullable(),
    storage_mb: z.int(),
    workspaces_mb: z.int(),
    pool: z.string(),
  })
  .describe("The tenant's own quotas, and the defaults for the rest. One that is lifted is null.");

export const Tenant = z.object({
  id: z.string(),
  name: z.string(),
  quotas: Quotas.describe('What the operator has set.'),
  quotas_in_force: QuotasInForce,
  suspended_at: Timestamp.nullable(),
  created_at: Timestamp,
});
export type Tenant = z.infer<typeof Tenant>;

export const NewTenant = Tenant.extend({
  admin_key: z.string().describe('Shown once.'),
  admin_invitation: NewInvitation.optional().describe('If admin_email was given.'),
});
