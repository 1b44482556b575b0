import { Controller } from '@nestjs/common';
import { found, ApiError, type UpdateOidcConnection } from '#protocol';
import { OPERATOR_TENANT, Store, type Caller } from '#store';
import type { Call } from '../../http/call.ts';
import { checkExpected } from '../../http/expected.ts';
import { PublicUrl } from '../../http/public-url.ts';
import { Serves } from '../../http/route.ts';
import { Issuers } from './issuers.ts';
import { redirectUri } from './redirect-uri.ts';

function checkAutoJoin({ tenantId }: Caller, { auto_join }: UpdateOidcConnection): void {
  if (!auto_join || tenantId !== OPERATOR_TENANT) return;
  throw new ApiError(
    'invalid_request',
    "auto_join: needs a tenant to join, and this connection is the installation's. Set it on a tenant's own.",
  );
}

@Controller()
export class OidcConnectionsController {
  constructor(
    private readonly store: Store,
    private readonly issuers: Issuers,
    private readonly publicUrl: PublicUrl,
  ) {}

  @Serves('createOidcConnection')
  async create(call: Call<'createOidcConnection'>) {
    const { body, caller } = call;
    checkAutoJoin(caller, body);
    const { private_hosts: privateHosts = [] } = (await call.read((tx) => tx.account.get())).quotas;
    const trial = { ...body, realm: caller.tenantId, privateHosts, clientSecret: () => body.client_secret };
    await this.issuers.begin(trial, redirectUri(this.publicUrl, caller.tenantId));
    return call.commit(async (tx) => {
      const connection = await tx.oidcConnections.create(body);
      if (!connection) throw new ApiError('in_use', 'There can be one connection, and there is. Update or delete it.');
      call.audit(tx, 'oidc_connection.created', connection.id, connection);
      return connection;
    });
  }

  @Serves('listOidcConnections')
  async list(call: Call<'listOidcConnections'>) {
    const { tenantId } = call.caller;
    return {
      data: await call.read((tx) => tx.oidcConnections.list()),
      next_page: null,
      redirect_uri: redirectUri(this.publicUrl, tenantId),
      sign_in_url: `${this.publicUrl.value}/${tenantId === OPERATOR_TENANT ? '' : `?tenant=${tenantId}`}`,
    };
  }

  @Serves('updateOidcConnection')
  update(call: Call<'updateOidcConnection'>) {
    const { body, caller, params } = call;
    checkAutoJoin(caller, body);
    return call.commit(async (tx) => {
      checkExpected(call.body, found(await tx.oidcConnections.lock(params.id), 'connection', params.id));
      const connection = found(await tx.oidcConnections.update(params.id, body), 'connection', params.id);
      const details = { ...connection, client_secret_changed: body.client_secret !== undefined };
      call.audit(tx, 'oidc_connection.updated', connection.id, details);
      return connection;
    });
  }

  @Serves('deleteOidcConnection')
  async delete(call: Call<'deleteOidcConnection'>) {
    const { id } = call.params;
    await call.commit(async (tx) => {
      call.audit(tx, 'oidc_connection.deleted', id, found(await tx.oidcConnections.delete(id), 'connection', id));
    });
    await this.store.identities.notifyAccessChange(call.caller.tenantId);
    return { id, type: 'oidc_connection_deleted' as const };
  }
}
