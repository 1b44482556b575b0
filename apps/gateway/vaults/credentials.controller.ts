import { Controller, Inject } from '@nestjs/common';
import { Egress } from '#egress';
import { probe } from '#mcp';
import { found, ApiError, serverKey, type CredentialAuth, type VaultCredential } from '#protocol';
import { SETTINGS, type Settings } from '#settings';
import { Store } from '#store';
import type { Call } from '../http/call.ts';
import { checkExpected } from '../http/expected.ts';
import { patchMetadata } from '../http/metadata.ts';
import { Serves } from '../http/route.ts';
import { TenantPolicies } from '../policy/documents.ts';
import { partAuth, patchAuth } from './auth.ts';
import { lockLiveVault } from './references.ts';

const audited = ({ vault_id, display_name, auth }: VaultCredential) => ({ vault_id, display_name, auth });

/** What a credential is for. A vault has one for each. */
const purposeOf = (auth: CredentialAuth): string =>
  auth.type === 'environment_variable' ? auth.secret_name : serverKey(auth.mcp_server_url);

@Controller()
export class CredentialsController {
  constructor(
    private readonly store: Store,
    private readonly egress: Egress,
    private readonly policies: TenantPolicies,
    @Inject(SETTINGS) private readonly settings: Settings,
  ) {}

  @Serves('createCredential')
  create(call: Call<'createCredential'>) {
    const { id } = call.params;
    const { display_name, metadata = {} } = call.body;
    return call.commit(async (tx) => {
      await lockLiveVault(tx, id);
      const { auth, secrets } = partAuth(call.body.auth);
      const others = await tx.credentials.usable([id]);
      const rival = others.find((other) => purposeOf(other.auth) === purposeOf(auth));
      if (rival) {
        const field = auth.type === 'environment_variable' ? 'secret_name' : 'mcp_server_url';
        throw new ApiError(
          'name_taken',
          `auth.${field}: is taken in this vault by ${rival.id}. Update or archive that one.`,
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
      call.audit(tx, 'vault_credential.created', credential.id, audited(credential));
      return credential;
    });
  }

  @Serves('listCredentials')
  list(call: Call<'listCredentials'>) {
    const { id } = call.params;
    return call.read(async (tx) => {
      found(await tx.vaults.get(id), 'vault', id);
      return tx.credentials.list(id, call.query);
    });
  }

  @Serves('getCredential')
  async get(call: Call<'getCredential'>) {
    const { id: vaultId, credential: id } = call.params;
    return found(await call.read((tx) => tx.credentials.get(vaultId, id)), 'credential', id);
  }

  @Serves('updateCredential')
  update(call: Call<'updateCredential'>) {
    const { id: vaultId, credential: id } = call.params;
    const { display_name: displayName } = call.body;
    return call.commit(async (tx) => {
      await lockLiveVault(tx, vaultId);
      const current = found(await tx.credentials.get(vaultId, id), 'credential', id);
      if (current.archived_at)
        throw new ApiError('credential_archived', 'This credential is archived and cannot be changed. Create another.');
      checkExpected(call.body, current);
      const { auth, secrets } = patchAuth(current.auth, call.body.auth);
      const metadata = patchMetadata(current.metadata, call.body.metadata);
      const credential = await tx.credentials.update(id, { displayName, metadata, auth, secrets });
      const secret_changed = Object.values(secrets).some(Boolean);
      call.audit(tx, 'vault_credential.updated', id, { ...audited(credential), secret_changed });
      return credential;
    });
  }

  @Serves('validateCredential')
  async validate(call: Call<'validateCredential'>) {
    const { id: vaultId, credential: id } = call.params;
    const { credential, ...reach } = await call.read(async (tx) => {
      found(await tx.credentials.get(vaultId, id), 'credential', id);
      return {
        credential: (await tx.credentials.usable([vaultId])).find((usable) => usable.id === id),
        tenantId: tx.tenantId,
        policies: await this.policies.inForce(tx),
        fetch: this.egress.fetchFor((await tx.account.get()).quotas.private_hosts ?? [], call.caller.tenantId),
      };
    });
    if (!credential)
      throw new ApiError('credential_archived', 'This credential is archived, so it holds no token to try.');
    return probe({ ...reach, store: this.store }, credential, {
      signal: AbortSignal.timeout(this.settings.PADDOCK_MCP_LIST_SECONDS * 1000),
      maxBytes: this.settings.PADDOCK_MAX_MCP_REPLY_BYTES,
    });
  }

  @Serves('archiveCredential')
  archive(call: Call<'archiveCredential'>) {
    const { id: vaultId, credential: id } = call.params;
    return call.commit(async (tx) => {
      await tx.vaults.lock(vaultId);
      const current = found(await tx.credentials.get(vaultId, id), 'credential', id);
      const [archived] = await tx.credentials.archive(vaultId, id);
      if (archived) call.audit(tx, 'vault_credential.archived', id, audited(archived));
      return archived ?? current;
    });
  }

  @Serves('deleteCredential')
  delete(call: Call<'deleteCredential'>) {
    const { id: vaultId, credential: id } = call.params;
    return call.commit(async (tx) => {
      await tx.vaults.lock(vaultId);
      const credential = found(await tx.credentials.get(vaultId, id), 'credential', id);
      await tx.credentials.delete(id);
      call.audit(tx, 'vault_credential.deleted', id, audited(credential));
      return { id, vault_credential_id: id, type: 'vault_credential_deleted' as const };
    });
  }
}
