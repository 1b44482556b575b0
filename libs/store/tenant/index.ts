import { notFound } from '#protocol';
import { readByIndex } from '../paging.ts';
import { OPERATOR_TENANT, type Scope } from '../scope.ts';
import { Account } from './account.ts';
import { Agents } from './agents.ts';
import { Approvals } from './approvals.ts';
import { Audit } from './audit.ts';
import { Credentials } from './credentials.ts';
import { Children } from './children.ts';
import { Dependents } from './dependents.ts';
import { DeviceCalls } from './device-calls.ts';
import { Devices } from './devices.ts';
import { Environments } from './environments.ts';
import { Events } from './events.ts';
import { Files } from './files.ts';
import { Grants } from './grants.ts';
import { Idempotency } from './idempotency.ts';
import { Invitations } from './invitations.ts';
import { Jobs } from './jobs.ts';
import { Keys } from './keys.ts';
import { PolicyHistory } from './policies.ts';
import { Providers } from './providers.ts';
import { Members } from './members.ts';
import { Memories } from './memory/memories.ts';
import { MemoryIndex } from './memory/search.ts';
import { MemoryStores } from './memory/stores.ts';
import { MemoryVersions } from './memory/versions.ts';
import { Findings } from './findings.ts';
import { OidcConnections } from './oidc-connections.ts';
import { Webhooks } from './webhooks.ts';
import { PastCalls } from './replay.ts';
import { RepositoryTokens } from './repository-tokens.ts';
import { Skills } from './skills.ts';
import { Sessions } from './sessions.ts';
import { Usage } from './usage.ts';
import { Vaults } from './vaults.ts';

function tables(scope: Scope) {
  return {
    tenantId: scope.tenantId,
    readByIndex: () => readByIndex(scope),
    account: new Account(scope),
    agents: new Agents(scope),
    approvals: new Approvals(scope),
    audit: new Audit(scope),
    credentials: new Credentials(scope),
    children: new Children(scope),
    deviceCalls: new DeviceCalls(scope),
    devices: new Devices(scope),
    environments: new Environments(scope),
    events: new Events(scope),
    files: new Files(scope),
    skills: new Skills(scope),
    grants: new Grants(scope),
    idempotency: new Idempotency(scope),
    invitations: new Invitations(scope),
    jobs: new Jobs(scope),
    keys: new Keys(scope),
    policies: new PolicyHistory(scope),
    providers: new Providers(scope),
    members: new Members(scope),
    dependents: new Dependents(scope),
    memories: new Memories(scope),
    memoryIndex: new MemoryIndex(scope),
    memoryStores: new MemoryStores(scope),
    memoryVersions: new MemoryVersions(scope),
    findings: new Findings(scope),
    oidcConnections: new OidcConnections(scope),
    webhooks: new Webhooks(scope),
    pastCalls: new PastCalls(scope),
    repositoryTokens: new RepositoryTokens(scope),
    sessions: new Sessions(scope),
    usage: new Usage(scope),
    vaults: new Vaults(scope),
  };
}

/** One tenant's data within one transaction. */
export type TenantTx = ReturnType<typeof tables> & {
  /** For the operator only: part of the same transaction, done as a tenant. */
  asTenant<T>(tenantId: string, work: (tx: TenantTx) => Promise<T>): Promise<T>;
};

export function tenantTx(scope: Scope): TenantTx {
  const become = (tenantId: string): void => scope.tx.send("SELECT set_config('paddock.tenant', $1, true)", [tenantId]);
  return {
    ...tables(scope),
    async asTenant(tenantId, work) {
      if (scope.tenantId !== OPERATOR_TENANT) throw new Error('Only the operator can act as a tenant');
      if (tenantId === OPERATOR_TENANT) throw notFound('tenant', tenantId);
      become(tenantId);
      const result = await work(tenantTx({ ...scope, tenantId }));
      become(OPERATOR_TENANT);
      return result;
    },
  };
}
