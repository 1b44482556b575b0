import { z } from 'zod';
import { collection } from '../common/collection.ts';
import { ArchiveQuery, deleted } from '../common/fields.ts';
import { defineRoutes } from '../common/route.ts';
import { CreateCredential, CredentialValidation, UpdateCredential, VaultCredential } from './credentials.ts';
import { CreateVault, UpdateVault, Vault } from './vaults.ts';

const vaults = collection('/v1/vaults', Vault, { read: 'developer', write: 'developer' });
const credentials = collection('/v1/vaults/:id/credentials', VaultCredential, {
  read: 'developer',
  write: 'developer',
  id: 'credential',
});

export const vaultRoutes = defineRoutes({
  createVault: vaults.create('Create a vault', CreateVault),
  listVaults: vaults.list('List vaults, newest first', ArchiveQuery),
  getVault: vaults.get('Get a vault'),
  updateVault: vaults.update("Change a vault's name or metadata", UpdateVault),
  archiveVault: vaults.archive('Archive a vault and its credentials, erasing their secrets'),
  deleteVault: vaults.delete(
    'Delete a vault with its credentials',
    deleted('vault_deleted').extend({ vault_id: z.string() }),
  ),

  createCredential: credentials.create('Add a credential, whose secrets are never shown again', CreateCredential),
  listCredentials: credentials.list("List a vault's credentials, newest first", ArchiveQuery),
  getCredential: credentials.get('Get a credential, without its secrets'),
  updateCredential: credentials.update('Change a credential, also for the sessions that use it', UpdateCredential),
  validateCredential: {
    method: 'POST',
    path: '/v1/vaults/:id/credentials/:credential/mcp_oauth_validate',
    access: 'developer',
    summary: 'Try a credential on its MCP server, refreshing it if need be',
    reply: CredentialValidation,
  },
  archiveCredential: credentials.archive('Archive a credential, erasing its secrets'),
  deleteCredential: credentials.delete(
    'Delete a credential',
    deleted('vault_credential_deleted').extend({ vault_credential_id: z.string() }),
  ),
});
