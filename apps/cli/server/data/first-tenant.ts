import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { z } from 'zod';
import { createClient } from '#client';
import { SetupError, type Settings } from '#settings';
import { readJsonFile, writeJsonFile } from '../../common/local-server.ts';

export const FIRST_LINK_HOURS = 24;

const FirstTenant = z.object({ id: z.string(), admin_key: z.string() });
type FirstTenant = z.infer<typeof FirstTenant>;
/** There is one entry for each database, so that changing DATABASE_URL and changing it back loses no key. */
const TenantsFile = z.record(z.string(), z.union([FirstTenant, z.object({ idempotency_key: z.string() })]));

/** Returns the tenant that `paddock start` created in this database, or creates it now. */
export async function provideFirstTenant(settings: Settings, url: string, operatorKey: string): Promise<FirstTenant> {
  const path = join(settings.PADDOCK_DATA_DIR, 'first-tenant.json');
  const kept = readJsonFile(path, TenantsFile, 'Restore it from a backup, or delete it to get a new tenant.') ?? {};
  const database = settings.DATABASE_URL?.replace(/^[^/]*\/\/(.*@)?|\?.*/g, '') ?? 'private';
  const keep = (entry: (typeof kept)[string]) => writeJsonFile(path, { ...kept, [database]: entry });
  const headers = { 'x-api-key': operatorKey };

  const entry = kept[database];
  if (entry && 'id' in entry) {
    const reply = await fetch(`${url}/v1/tenants/${entry.id}`, { headers });
    await reply.arrayBuffer();
    if (reply.status !== 404) return entry;
  }

  // Save the idempotency key first, so that after a crash the same request returns the same tenant.
  const idempotencyKey = entry && 'idempotency_key' in entry ? entry.idempotency_key : randomUUID();
  keep({ idempotency_key: idempotencyKey });
  const reply = await fetch(`${url}/v1/tenants`, {
    method: 'POST',
    headers: { ...headers, 'content-type': 'application/json', 'idempotency-key': idempotencyKey },
    body: JSON.stringify({ name: 'default', demo: true, policy: 'cautious' }),
  });
  if (!reply.ok) throw new SetupError(`Could not create the first tenant: ${reply.status} ${await reply.text()}`);
  const created = FirstTenant.parse(await reply.json());
  keep(created);
  return created;
}

/** An invitation link, or the tenant to pass to `tenant invite`. Null once the tenant has an admin member. */
export type FirstAdmin = { link: string } | { tenantId: string } | null;

/** A new link replaces the last start's. It is made only for a terminal, since other output ends up in a log. */
export async function firstAdminLink(url: string, operatorKey: string, tenantId: string): Promise<FirstAdmin> {
  const operator = createClient({ url, apiKey: operatorKey });
  if ((await operator.listTenantAdmins(tenantId, { limit: 1 })).data.length > 0) return null;
  if (!process.stdout.isTTY) return { tenantId };
  return { link: (await operator.inviteTenantAdmin(tenantId, { expires_in_seconds: FIRST_LINK_HOURS * 3600 })).url };
}
