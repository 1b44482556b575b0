import { Controller } from '@nestjs/common';
import { found, type Actor, type CreateApiKey, type NewApiKey } from '#protocol';
import type { TenantTx } from '#store';
import type { Call } from '../http/call.ts';
import { Serves } from '../http/route.ts';
import { ConnectionLimit } from '../limits/connection-limit.ts';
import { keepAnAdmin } from './last-admin.ts';

export async function createKey(tx: TenantTx, fields: CreateApiKey, actor: Actor): Promise<NewApiKey> {
  const key = await tx.keys.create(fields, actor);
  tx.audit.record({ action: 'api_key.created', actor, targetId: key.id, details: fields });
  return key;
}

@Controller()
export class KeysController {
  constructor(private readonly connections: ConnectionLimit) {}

  @Serves('identity')
  async identity(call: Call<'identity'>) {
    const { id, name } = await call.read((tx) => tx.account.get());
    return { actor: call.caller.actor, role: call.caller.role, tenant: { id, name } };
  }

  @Serves('createSocketTicket')
  async createTicket(call: Call<'createSocketTicket'>) {
    await this.connections.requireRoom(call.caller);
    return call.commit((tx) => tx.keys.createTicket(call.caller.credential));
  }

  @Serves('createApiKey')
  create(call: Call<'createApiKey'>) {
    return call.commit((tx) => createKey(tx, call.body, call.caller.actor));
  }

  @Serves('listApiKeys')
  list(call: Call<'listApiKeys'>) {
    return call.read((tx) => tx.keys.list(call.query));
  }

  @Serves('deleteApiKey')
  revoke(call: Call<'deleteApiKey'>) {
    const { id } = call.params;
    return call.commit(async (tx) => {
      tx.members.lock();
      const { name, role } = found(await tx.keys.revoke(id), 'API key', id);
      if (role === 'admin') await keepAnAdmin(tx, call.caller, 'key');
      call.audit(tx, 'api_key.revoked', id, { name, role });
      await tx.grants.revoke({ authorId: id }, call.caller.actor);
      await tx.devices.revoke({ holderId: id }, call.caller.actor);
      await tx.invitations.withdraw({ authorId: id }, call.caller.actor);
      return { id, type: 'api_key_deleted' as const };
    });
  }
}
