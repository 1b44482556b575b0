import { z } from 'zod';
import { ArchiveQuery, deleted, pageOf } from '../common/fields.ts';
import { conditional, defineRoutes } from '../common/route.ts';
import { CreateCredential, CredentialValidation, UpdateCredential, VaultCredential } from './credentials.ts';
import { CreateVault, UpdateVault, Vault } from './vaults.ts';

export const vaultRoutes = defineRoutes({
  createVault: {
    method: 'POST',
    path: '/v1/vaults',
    access: 'developer',
    summary: 'Create a vault',
    body: CreateVault,
    reply: Vault,
  },
  listVaults: {
    method: 'GET',
    path: '/v1/vaults',
    access: 'developer',
    summary: 'List vaults, newest first',
    query: ArchiveQuery,
    reply: pageOf(Vault),
  },
  getVault: {
    method: 'GET',
    path: '/v1/vaults/:id',
    access: 'developer',
    summary: 'Get a vault',
    reply: Vault,
  },
  updateVault: {
    method: 'POST',
    path: '/v1/vaults/:id',
    access: 'developer',
    summary: "Change a vault's name or metadata",
    body: conditional(UpdateVault),
    reply: Vault,
  },
  archiveVault: {
    method: 'POST',
    path: '/v1/vaults/:id/archive',
    access: 'developer',
    summary: 'Archive a vault and its credentials, erasing their secrets',
    reply: Vault,
  },
  deleteVault: {
    method: 'DELETE',
    path: '/v1/vaults/:id',
    access: 'developer',
    summary: 'Delete a vault with its credentials',
    reply: deleted('vault_deleted').extend({ vault_id: z.string() }),
  },

  createCredential: {
    method: 'POST',
    path: '/v1/vaults/:id/credentials',
    access: 'developer',
    summary: 'Add a credential, whose secrets are never shown again',
    body: CreateCredential,
    reply: VaultCredential,
  },
  listCredentials: {
    method: 'GET',
    path: '/v1/vaults/:id/credentials',
    access: 'developer',
    summary: "List a vault's credentials, newest first",
    query: ArchiveQuery,
    reply: pageOf(VaultCredential),
  },
  getCredential: {
    method: 'GET',
    path: '/v1/vaults/:id/credentials/:credential',
    access: 'developer',
    summary: 'Get a credential, without its secrets',
    reply: VaultCredential,
  },
  updateCredential: {
    method: 'POST',
    path: '/v1/vaults/:id/credentials/:credential',
    access: 'developer',
    summary: 'Change a credential, also for the sessions that use it',
    body: conditional(UpdateCredential),
    reply: VaultCredential,
  },
  validateCredential: {
    method: 'POST',
    path: '/v1/vaults/:id/credentials/:credential/mcp_oauth_validate',
    access: 'developer',
    summary: 'Try a credential on its MCP server, refreshing it if need be',
    reply: CredentialValidation,
  },
  archiveCredential: {
    method: 'POST',
    path: '/v1/vaults/:id/credentials/:credential/archive',
    access: 'developer',
    summary: 'Archive a credential, erasing its secrets',
    reply: VaultCredential,
  },
  deleteCredential: {
    method: 'DELETE',
    path: '/v1/vaults/:id/credentials/:credential',
    access: 'developer',
    summary: 'Delete a credential',
    reply: deleted('vault_credential_deleted').extend({ vault_credential_id: z.string() }),
  },
});
