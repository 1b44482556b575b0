import { Controller, Inject } from '@nestjs/common';
import { ApiError, found, invalidRequest, type UpdateOidcConnection } from '#protocol';
import { OPERATOR_TENANT, type Caller } from '#store';
import { privateHostsOf } from '../../http/egress.ts';
import { checkExpected } from '../../http/expected.ts';
import { Serves, type ApiRequest } from '../../http/route.ts';
import { Service } from '../../http/service.ts';
import { OidcClient, redirectUri } from './oidc-client.ts';

function checkAutoJoin({ tenantId }: Caller, { auto_join }: UpdateOidcConnection): void {
  if (!auto_join || tenantId !== OPERATOR_TENANT) return;
  throw invalidRequest(
    "auto_join: needs a tenant to join, and this connection is the installation's. Set it on a tenant's own.",
  );
}

@Controller()
export class OidcConnectionsController extends Service {
  @Inject(OidcClient) private readonly oidcClient!: OidcClient;

  @Serves('createOidcConnection')
  async create(request: ApiRequest<'createOidcConnection'>) {
    const { body, caller } = request;
    checkAutoJoin(caller, body);
    const privateHosts = await request.read(privateHostsOf);
    const trial = { ...body, realm: caller.tenantId, privateHosts, clientSecret: () => body.client_secret };
    await this.oidcClient.begin(trial, redirectUri(this.publicUrl, caller.tenantId));
    return request.commit(async (tx) => {
      const connection = await tx.oidcConnections.create(body);
      if (!connection) throw new ApiError('in_use', 'There can be one connection, and there is. Update or delete it.');
      return request.audited(tx, 'oidc_connection.created', connection);
    });
  }

  @Serves('listOidcConnections')
  async list(request: ApiRequest<'listOidcConnections'>) {
    const { tenantId } = request.caller;
    return {
      data: await request.read((tx) => tx.oidcConnections.list()),
      next_page: null,
      redirect_uri: redirectUri(this.publicUrl, tenantId),
      sign_in_url: `${this.publicUrl.value}/${tenantId === OPERATOR_TENANT ? '' : `?tenant=${tenantId}`}`,
    };
  }

  @Serves('updateOidcConnection')
  update(request: ApiRequest<'updateOidcConnection'>) {
    const { body, caller, params } = request;
    checkAutoJoin(caller, body);
    return request.commit(async (tx) => {
      checkExpected(request.body, found(await tx.oidcConnections.lock(params.id), 'connection', params.id));
      const connection = found(await tx.oidcConnections.update(params.id, body), 'connection', params.id);
      const details = { ...connection, client_secret_changed: body.client_secret !== undefined };
      request.audit(tx, 'oidc_connection.updated', connection.id, details);
      return connection;
    });
  }

  @Serves('deleteOidcConnection')
  async delete(request: ApiRequest<'deleteOidcConnection'>) {
    const { id } = request.params;
    await request.commit(async (tx) => {
      request.audit(tx, 'oidc_connection.deleted', id, found(await tx.oidcConnections.delete(id), 'connection', id));
    });
    await this.store.identities.notifyAccessChange(request.caller.tenantId);
    return { id, type: 'oidc_connection_deleted' as const };
  }
}
