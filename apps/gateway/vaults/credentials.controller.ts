import { Controller } from '@nestjs/common';
import { probe } from '#mcp';
import { ApiError, found, patchMetadata, serverKey, type CredentialAuth, type VaultCredential } from '#protocol';
import { policiesInForce } from '#sessions';
import { tenantFetch } from '../http/egress.ts';
import { checkExpected } from '../http/expected.ts';
import { Serves, type ApiRequest } from '../http/route.ts';
import { Service } from '../http/service.ts';
import { patchAuth, splitAuth } from './auth.ts';
import { lockLiveVault } from './vaults.controller.ts';

const audited = ({ vault_id, display_name, auth }: VaultCredential) => ({ vault_id, display_name, auth });

/** The variable or the server that a credential is for. It is unique within a vault. */
const purposeOf = (auth: CredentialAuth): string =>
  auth.type === 'environment_variable' ? auth.secret_name : serverKey(auth.mcp_server_url);

@Controller()
export class CredentialsController extends Service {
  @Serves('createCredential')
  create(request: ApiRequest<'createCredential'>) {
    const { id } = request.params;
    const { display_name, metadata = {} } = request.body;
    return request.commit(async (tx) => {
      await lockLiveVault(tx, id);
      const { auth, secrets } = splitAuth(request.body.auth);
      const others = await tx.credentials.usable([id]);
      const existing = others.find((other) => purposeOf(other.auth) === purposeOf(auth));
      if (existing) {
        const field = auth.type === 'environment_variable' ? 'secret_name' : 'mcp_server_url';
        throw new ApiError(
          'name_taken',
          `auth.${field}: is taken in this vault by ${existing.id}. Update or archive that one.`,
        );
      }
      const limit = this.settings.PADDOCK_MAX_VAULT_CREDENTIALS;
      if (others.length >= limit) {
        throw new ApiError(
          'limit_reached',
          `A vault can hold ${limit} credentials (PADDOCK_MAX_VAULT_CREDENTIALS). Archive one, or use another vault.`,
        );
      }
      const credential = await tx.credentials.create(id, {
        displayName: display_name || null,
        metadata,
        auth,
        secrets,
      });
      request.audit(tx, 'vault_credential.created', credential.id, audited(credential));
      return credential;
    });
  }

  @Serves('listCredentials')
  list(request: ApiRequest<'listCredentials'>) {
    const { id } = request.params;
    return request.read(async (tx) => {
      found(await tx.vaults.get(id), 'vault', id);
      return tx.credentials.list(id, request.query);
    });
  }

  @Serves('getCredential')
  async get(request: ApiRequest<'getCredential'>) {
    const { id: vaultId, credential: id } = request.params;
    return found(await request.read((tx) => tx.credentials.get(vaultId, id)), 'credential', id);
  }

  @Serves('updateCredential')
  update(request: ApiRequest<'updateCredential'>) {
    const { id: vaultId, credential: id } = request.params;
    const { display_name: displayName } = request.body;
    return request.commit(async (tx) => {
      await lockLiveVault(tx, vaultId);
      const current = found(await tx.credentials.get(vaultId, id), 'credential', id);
      if (current.archived_at)
        throw new ApiError('credential_archived', 'This credential is archived and cannot be changed. Create another.');
      checkExpected(request.body, current);
      const { auth, secrets } = patchAuth(current.auth, request.body.auth);
      const metadata = patchMetadata(current.metadata, request.body.metadata);
      const credential = await tx.credentials.update(id, { displayName, metadata, auth, secrets });
      const secret_changed = Object.values(secrets).some(Boolean);
      request.audit(tx, 'vault_credential.updated', id, { ...audited(credential), secret_changed });
      return credential;
    });
  }

  @Serves('validateCredential')
  async validate(request: ApiRequest<'validateCredential'>) {
    const { id: vaultId, credential: id } = request.params;
    const { credential, ...context } = await request.read(async (tx) => {
      found(await tx.credentials.get(vaultId, id), 'credential', id);
      return {
        credential: (await tx.credentials.usable([vaultId])).find((usable) => usable.id === id),
        tenantId: tx.tenantId,
        policies: await policiesInForce(tx),
        fetch: await tenantFetch(this.egress, tx),
      };
    });
    if (!credential)
      throw new ApiError('credential_archived', 'This credential is archived, so it holds no token to try.');
    return probe({ ...context, store: this.store }, credential, {
      signal: AbortSignal.timeout(this.settings.PADDOCK_MCP_LIST_SECONDS * 1000),
      maxBytes: this.settings.PADDOCK_MAX_MCP_REPLY_BYTES,
    });
  }

  @Serves('archiveCredential')
  archive(request: ApiRequest<'archiveCredential'>) {
    const { id: vaultId, credential: id } = request.params;
    return request.commit(async (tx) => {
      await tx.vaults.lock(vaultId);
      const current = found(await tx.credentials.get(vaultId, id), 'credential', id);
      const [archived] = await tx.credentials.archive(vaultId, id);
      if (archived) request.audit(tx, 'vault_credential.archived', id, audited(archived));
      return archived ?? current;
    });
  }

  @Serves('deleteCredential')
  delete(request: ApiRequest<'deleteCredential'>) {
    const { id: vaultId, credential: id } = request.params;
    return request.commit(async (tx) => {
      await tx.vaults.lock(vaultId);
      const credential = found(await tx.credentials.get(vaultId, id), 'credential', id);
      await tx.credentials.delete(id);
      request.audit(tx, 'vault_credential.deleted', id, audited(credential));
      return { id, vault_credential_id: id, type: 'vault_credential_deleted' as const };
    });
  }
}
