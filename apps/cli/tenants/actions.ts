import type { Client } from '#client';
import type { CountedQuota, Quotas, QuotasPatch, Tenant } from '#protocol';
import type { JsonOption } from '../client/declare.ts';
import { connect } from '../client/connect.ts';
import { PAGE_SIZE, resolveId, take } from '../client/listing.ts';
import { UsageError } from '../common/usage-error.ts';
import { readDraft, withProblems } from '../policy/draft.ts';
import { relative } from '../terminal/format.ts';
import { confirm } from '../terminal/input.ts';
import { printList, printResult, stdout, styled, type TableColumns } from '../terminal/output.ts';
import { oneLine } from '../terminal/visible.ts';

interface QuotaOptions extends JsonOption {
  maxConcurrentTurns?: number;
  requestsPerMinute?: number;
  maxConnections?: number;
  storageMb?: number;
  workspacesMb?: number;
  unlimited?: CountedQuota[];
  pool?: string;
  privateHost?: string[];
  sandbox?: Quotas['sandbox'];
}

interface CreateOptions extends QuotaOptions {
  policy?: string;
  preset?: string;
  adminEmail?: string;
  demo?: true;
}

const tenantsOf = (client: Client) => client.all.listTenants({ limit: PAGE_SIZE });
const label = ({ name, id }: Tenant): string => `${oneLine(name)} (${id})`;

const quotasOf = (options: QuotaOptions): QuotasPatch => ({
  max_concurrent_turns: options.maxConcurrentTurns,
  requests_per_minute: options.requestsPerMinute,
  max_connections: options.maxConnections,
  storage_mb: options.storageMb,
  workspaces_mb: options.workspacesMb,
  unlimited: options.unlimited,
  pool: options.pool,
  private_hosts: options.privateHost,
  sandbox: options.sandbox,
});

async function find(client: Client, given: string): Promise<Tenant> {
  const list = () => tenantsOf(client);
  return client.getTenant(
    await resolveId(given, { noun: 'tenant', prefix: 'tenant', list, nameOf: ({ name }) => name }),
  );
}

const COLUMNS: TableColumns<Tenant> = {
  ID: ({ id }) => id,
  NAME: ({ name }) => name,
  STATUS: ({ suspended_at }) => (suspended_at ? styled('red', 'suspended') : 'active'),
  CREATED: ({ created_at }) => relative(created_at),
  QUOTAS: ({ quotas: { unlimited: _lifted, ...quotas }, quotas_in_force }) =>
    Object.entries({ ...quotas_in_force, ...quotas })
      .map(([quota, value]) => `${quota}=${JSON.stringify(value ?? 'unlimited').replaceAll('"', '')}`)
      .join(' '),
};

export async function create(name: string, options: CreateOptions): Promise<void> {
  const client = connect('operator');
  const draft = await readDraft(client, options.policy, options.preset);
  const { adminEmail: admin_email, demo } = options;
  const creating = client.createTenant({ name, quotas: quotasOf(options), policy: draft?.text, admin_email, demo });
  const tenant = await withProblems(draft, creating, 'No tenant was created.');
  printResult(options, tenant, () => {
    stdout.line(`Created ${label(tenant)}. Its admin key is shown only this once:`);
    stdout.gap();
    stdout.line(`  export PADDOCK_URL=${client.url}`);
    stdout.line(`  export PADDOCK_API_KEY=${tenant.admin_key}`);
    if (!tenant.admin_invitation) return;
    stdout.gap();
    stdout.line(`Send ${admin_email} this invitation: ${tenant.admin_invitation.url}`);
  });
}

export async function invite(given: string, options: JsonOption & { email?: string }): Promise<void> {
  const client = connect('operator');
  const tenant = await find(client, given);
  const invitation = await client.inviteTenantAdmin(tenant.id, { email: options.email });
  const { email, member_id, expires_at, url } = invitation;
  printResult(options, invitation, () => {
    const effect = member_id
      ? `lets ${email} choose a new password for`
      : `makes ${email ?? 'whoever opens it'} an admin of`;
    stdout.line(`This link ${effect} ${label(tenant)}. It works once, and expires ${relative(expires_at)}:`);
    stdout.gap();
    stdout.line(`  ${url}`);
  });
}

export async function list(options: JsonOption): Promise<void> {
  printList(options, await take(tenantsOf(connect('operator'))), 'No tenants.', COLUMNS);
}

export async function update(
  given: string,
  options: QuotaOptions & { name?: string; unset?: (keyof Quotas)[] },
): Promise<void> {
  const { name, unset = [] } = options;
  const quotas = quotasOf(options);
  for (const quota of unset) {
    if (quotas[quota] != null || options.unlimited?.some((lifted) => lifted === quota))
      throw new UsageError(`The quota ${quota} cannot be both set and unset.`);
    quotas[quota] = null;
  }
  if ([name, ...Object.values(quotas)].every((value) => value === undefined)) {
    throw new UsageError('Say what to change. `tenant update --help` lists the options.');
  }
  const client = connect('operator');
  const { id, quotas: current } = await find(client, given);
  // The API replaces the whole list, while --unlimited adds to it.
  const stillLifted = (current.unlimited ?? []).filter((quota) => quotas[quota] === undefined);
  quotas.unlimited &&= [...new Set([...stillLifted, ...quotas.unlimited])];
  const tenant = await client.updateTenant(id, { name, quotas });
  printResult(options, tenant, () => stdout.table([tenant], COLUMNS));
}

export async function suspend(given: string, options: JsonOption): Promise<void> {
  const client = connect('operator');
  const tenant = await client.suspendTenant((await find(client, given)).id);
  printResult(options, tenant, `Suspended ${label(tenant)}: its requests are refused and its turns paused.`);
}

export async function resume(given: string, options: JsonOption): Promise<void> {
  const client = connect('operator');
  const tenant = await client.updateTenant((await find(client, given)).id, { suspended: false });
  printResult(options, tenant, `Resumed ${label(tenant)}.`);
}

export async function remove(given: string, options: JsonOption & { yes?: true }): Promise<void> {
  const client = connect('operator');
  const tenant = await find(client, given);
  if (!options.yes)
    await confirm(`This deletes ${label(tenant)} with all its sessions, files and keys, for good.`, given);
  printResult(options, await client.deleteTenant(tenant.id), `Deleted ${label(tenant)}.`);
}
