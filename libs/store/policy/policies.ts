import type { Actor, Page, PageQuery, PolicyDocument, PolicyVersion, PolicyVersions } from '#protocol';
import type { PolicyVersion as Columns } from '../generated/client.ts';
import { POLICY_VERSIONS } from '../log/session-row.ts';
import { json, stored } from '../postgres/orm.ts';
import { readNumberCursor, toPage } from '../tenancy/paging.ts';
import { OPERATOR_TENANT, Scoped } from '../tenancy/scope.ts';

// Every turn may need this, and a worker that never uses Prisma is 40 MB smaller.
const FIND = `
  SELECT version, policy, source, author, created_at AS "createdAt" FROM policy_versions
  WHERE tenant_id = $1 AND ($2::bigint IS NULL OR version = $2) ORDER BY version DESC LIMIT 1`;

function present({ version, policy, source, author, createdAt }: Columns): PolicyVersion {
  return { version, policy: stored(policy), source, author: stored(author), created_at: createdAt.toISOString() };
}

/** The versions of the tenant's policy. The operator's own policy is the baseline. */
export class PolicyHistory extends Scoped {
  latest(): Promise<PolicyVersion | null> {
    return this.find(this.tenantId);
  }

  baseline(version?: number): Promise<PolicyVersion | null> {
    return this.find(OPERATOR_TENANT, version);
  }

  async currentVersions(): Promise<PolicyVersions> {
    const row = await this.first<PolicyVersions>(`SELECT ${POLICY_VERSIONS}`);
    return row ?? { policy_version: 0, baseline_version: 0 };
  }

  async documents(
    versions: PolicyVersions,
  ): Promise<{ tenant: PolicyDocument | null; baseline: PolicyDocument | null }> {
    const tenant = await this.find(this.tenantId, versions.policy_version);
    const baseline = await this.baseline(versions.baseline_version);
    return { tenant: tenant?.policy ?? null, baseline: baseline?.policy ?? null };
  }

  /** Locks the policy until the transaction ends, and returns its latest version. */
  lock(): Promise<PolicyVersion | null> {
    this.scope.tx.lock(`policy of ${this.tenantId}`);
    return this.latest();
  }

  async add(version: number, policy: PolicyDocument, source: string, author: Actor): Promise<PolicyVersion> {
    return present(
      await this.orm.policyVersion.create({
        data: { tenantId: this.tenantId, version, policy: json(policy), source, author },
      }),
    );
  }

  async list(query: PageQuery): Promise<Page<PolicyVersion>> {
    const where = { tenantId: this.tenantId, version: { lt: readNumberCursor(query.page) } };
    const rows = await this.orm.policyVersion.findMany({ where, orderBy: { version: 'desc' }, take: query.limit + 1 });
    return toPage(rows.map(present), query, ({ version }) => version);
  }

  private async find(tenantId: string, version?: number): Promise<PolicyVersion | null> {
    const [row] = await this.scope.tx.query<Columns>(FIND, [tenantId, version]);
    return row ? present(row) : null;
  }
}
