import { Controller, Inject } from '@nestjs/common';
import { privateHostProblem } from '#egress';
import {
  COUNTED_QUOTAS,
  INVITATION_SECONDS,
  newId,
  Quotas,
  ApiError,
  type QuotasPatch,
  type Tenant,
  type UpdateTenant,
} from '#protocol';
import { SETTINGS, type Settings } from '#settings';
import { presentTenant, Store, type TenantRow } from '#store';
import { createKey } from '../members/keys.controller.ts';
import { refreshDefaultAgent } from '../agents/default-agent.ts';
import { defaultEnvironment } from '../environments/default-environment.ts';
import type { Call } from '../http/call.ts';
import { checkExpected } from '../http/expected.ts';
import { Serves } from '../http/route.ts';
import { InviteLinks } from '../members/invite-links.ts';
import { firstPolicySource, readOrRefuse, savePolicy } from '../policy/documents.ts';

const withoutNulls = (fields: object): object =>
  Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== null));

/** A quota has a number or is lifted, never both, so whichever a patch gives takes the other's place. */
function patchLifted(current: Quotas, patch: QuotasPatch = {}): QuotasPatch {
  const named = patch.unlimited ?? [];
  const both = named.find((name) => patch[name]);
  if (both) throw new ApiError('invalid_request', `quotas.unlimited: names ${both}, which is also given a number.`);
  const kept =
    patch.unlimited === undefined ? (current.unlimited ?? []).filter((name) => patch[name] === undefined) : [];
  const unlimited = COUNTED_QUOTAS.filter((name) => named.includes(name) || kept.includes(name));
  return {
    ...Object.fromEntries(unlimited.map((name) => [name, null])),
    unlimited: unlimited.length > 0 ? unlimited : null,
  };
}

function patchQuotas(current: Quotas, patch: QuotasPatch | undefined): Quotas {
  for (const [index, entry] of (patch?.private_hosts ?? []).entries()) {
    const problem = privateHostProblem(entry);
    if (problem) throw new ApiError('invalid_request', `quotas.private_hosts[${index}]: ${problem}`);
  }
  const sandbox = patch?.sandbox === null ? {} : withoutNulls({ ...current.sandbox, ...patch?.sandbox });
  return Quotas.parse(
    withoutNulls({
      ...current,
      ...patch,
      ...patchLifted(current, patch),
      sandbox: Object.keys(sandbox).length > 0 ? sandbox : null,
    }),
  );
}

@Controller()
export class TenantsController {
  constructor(
    private readonly store: Store,
    private readonly links: InviteLinks,
    @Inject(SETTINGS) private readonly settings: Settings,
  ) {}

  @Serves('createTenant')
  create(call: Call<'createTenant'>) {
    const { name, demo = false, admin_email: email } = call.body;
    const { actor } = call.caller;
    const quotas = patchQuotas({}, call.body.quotas);
    const policy = readOrRefuse(firstPolicySource(call.body.policy));
    return call.commit(async (operator) => {
      const id = newId('tenant');
      call.audit(operator, 'tenant.created', id, { name, quotas });
      return operator.asTenant(id, async (tx) => {
        const tenant = await tx.account.create({ name, quotas, demo });
        await savePolicy(tx, policy, actor);
        await defaultEnvironment(tx, tenant);
        await refreshDefaultAgent(tx);
        const { key } = await createKey(tx, { name: 'First admin key', role: 'admin' }, actor);
        const invitation = email ? await this.links.invite(tx, email, 'admin', INVITATION_SECONDS, actor) : undefined;
        return { ...this.present(tenant), admin_key: key, admin_invitation: invitation };
      });
    });
  }

  @Serves('listTenants')
  list(call: Call<'listTenants'>) {
    return this.store.tenants.list(call.query, this.settings.PADDOCK_STORAGE_MB);
  }

  @Serves('getTenant')
  async get(call: Call<'getTenant'>) {
    return this.present(await call.read((operator) => operator.asTenant(call.params.id, (tx) => tx.account.get())));
  }

  @Serves('updateTenant')
  update(call: Call<'updateTenant'>) {
    const { expected, ...patch } = call.body;
    return this.change(call, patch, expected);
  }

  @Serves('suspendTenant')
  suspend(call: Call<'suspendTenant'>) {
    return this.change(call, { suspended: true });
  }

  @Serves('createTenantKey')
  createKey(call: Call<'createTenantKey'>) {
    return call.commit((operator) =>
      operator.asTenant(call.params.id, async (tx) => {
        await tx.account.get();
        return createKey(tx, call.body, call.caller.actor);
      }),
    );
  }

  @Serves('listTenantAdmins')
  listAdmins(call: Call<'listTenantAdmins'>) {
    return call.read((operator) =>
      operator.asTenant(call.params.id, async (tx) => {
        await tx.account.get();
        return tx.members.list(call.query, 'admin');
      }),
    );
  }

  @Serves('inviteTenantAdmin')
  inviteAdmin(call: Call<'inviteTenantAdmin'>) {
    const { email = null, expires_in_seconds: seconds } = call.body;
    const { actor } = call.caller;
    return call.commit((operator) =>
      operator.asTenant(call.params.id, async (tx) => {
        await tx.account.get();
        tx.members.lock();
        const member = email && (await tx.members.withEmail(email));
        return member
          ? this.links.resetPassword(tx, member, seconds, actor)
          : this.links.invite(tx, email, 'admin', seconds, actor);
      }),
    );
  }

  @Serves('deleteTenant')
  delete(call: Call<'deleteTenant'>) {
    const { id } = call.params;
    return call.commit(async (operator) => {
      const { name } = await operator.asTenant(id, (tx) => tx.account.delete());
      call.audit(operator, 'tenant.deleted', id, { name });
      return { id, type: 'tenant_deleted' as const };
    });
  }

  private present(tenant: TenantRow): Tenant {
    return presentTenant(tenant, this.settings.PADDOCK_STORAGE_MB);
  }

  private change(
    call: Call<'updateTenant'> | Call<'suspendTenant'>,
    patch: UpdateTenant,
    expected?: Record<string, unknown>,
  ): Promise<Tenant> {
    const { id } = call.params;
    return call.commit(async (operator) => {
      const tenant = await operator.asTenant(id, async (tx) => {
        const current = await tx.account.lock();
        checkExpected({ expected }, this.present(current));
        const { quotas, suspendedAt } = current;
        const suspension =
          patch.suspended === undefined ? {} : { suspendedAt: patch.suspended ? (suspendedAt ?? new Date()) : null };
        return tx.account.update({ name: patch.name, quotas: patchQuotas(quotas, patch.quotas), ...suspension });
      });
      call.audit(operator, 'tenant.updated', id, patch);
      return this.present(tenant);
    });
  }
}
