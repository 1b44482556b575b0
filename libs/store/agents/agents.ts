import {
  membersOf,
  newId,
  SELF,
  withMembers,
  type Agent,
  type AgentDefinition,
  type CreatedQuery,
  type Page,
  type PageQuery,
} from '#protocol';
import type { Agent as AgentColumns, AgentVersion } from '../generated/client.ts';
import { json, stored } from '../postgres/orm.ts';
import { byId, createdWithin, pageById, readNumberCursor, toPage } from '../tenancy/paging.ts';
import { Scoped } from '../tenancy/scope.ts';

type AgentFields = Pick<AgentColumns, 'id' | 'createdAt' | 'archivedAt'>;
type VersionFields = Pick<AgentVersion, 'version' | 'definition' | 'createdAt'>;

const GET = `
  SELECT a.id, a.created_at AS "createdAt", a.archived_at AS "archivedAt", v.version, v.definition, v.created_at AS "savedAt"
  FROM agents a JOIN agent_versions v ON v.tenant_id = $1 AND v.agent_id = a.id AND v.version = coalesce($3::bigint, a.version)
  WHERE a.tenant_id = $1 AND a.id = $2`;

function present(agent: AgentFields, { version, definition, createdAt }: VersionFields): Agent {
  return {
    id: agent.id,
    type: 'agent',
    version,
    ...stored<AgentDefinition>(definition),
    created_at: agent.createdAt.toISOString(),
    updated_at: createdAt.toISOString(),
    archived_at: agent.archivedAt?.toISOString() ?? null,
  };
}

export class Agents extends Scoped {
  async create(definition: AgentDefinition): Promise<Agent> {
    const agent = await this.orm.agent.create({ data: { tenantId: this.tenantId, id: newId('agent'), version: 1 } });
    return this.storeVersion(agent, definition, agent.createdAt);
  }

  async addVersion(id: string, definition: AgentDefinition): Promise<Agent> {
    const agent = await this.orm.agent.update({ where: this.key(id), data: { version: { increment: 1 } } });
    return this.storeVersion(agent, definition, new Date());
  }

  private async storeVersion(agent: AgentColumns, definition: AgentDefinition, createdAt: Date): Promise<Agent> {
    // A roster's entry for the agent itself always names the version that it is in.
    const members = membersOf(definition.multiagent).map((member) =>
      member.id === SELF || member.id === agent.id ? { ...member, id: agent.id, version: agent.version } : member,
    );
    const data = {
      tenantId: this.tenantId,
      agentId: agent.id,
      version: agent.version,
      definition: json({ ...definition, multiagent: withMembers(definition.multiagent, members) }),
      createdAt,
    };
    return present(agent, await this.orm.agentVersion.create({ data }));
  }

  /** Locks the agent until the transaction ends, and returns its latest version. */
  lock(id: string): Promise<Agent | null> {
    this.lockRow('agents', id);
    return this.get(id);
  }

  async get(id: string, version?: number): Promise<Agent | null> {
    const row = await this.first<AgentFields & VersionFields & { savedAt: Date }>(GET, [id, version]);
    return row ? present(row, { ...row, createdAt: row.savedAt }) : null;
  }

  /** Those of these agents that are not archived. */
  live(ids: string[]): Promise<string[]> {
    return this.column('SELECT id FROM agents WHERE tenant_id = $1 AND id = ANY($2) AND archived_at IS NULL', [ids]);
  }

  async list(query: PageQuery & CreatedQuery & { include_archived: boolean }): Promise<Page<Agent>> {
    const { tenantId } = this;
    const where = { tenantId, archivedAt: query.include_archived ? undefined : null, createdAt: createdWithin(query) };
    const agents = await this.orm.agent.findMany(pageById(where, query));
    const latest = await this.orm.agentVersion.findMany({
      where: { tenantId, OR: agents.map(({ id, version }) => ({ agentId: id, version })) },
    });
    const items = agents.flatMap((agent) =>
      latest.filter(({ agentId }) => agentId === agent.id).map((row) => present(agent, row)),
    );
    return toPage(items, query, byId);
  }

  async versions(id: string, query: PageQuery): Promise<Page<Agent> | null> {
    const versions = {
      where: { version: { lt: readNumberCursor(query.page) } },
      orderBy: { version: 'desc' },
      take: query.limit + 1,
    } as const;
    const agent = await this.orm.agent.findUnique({ where: this.key(id), include: { versions } });
    if (!agent) return null;
    const items = agent.versions.map((row) => present(agent, row));
    return toPage(items, query, ({ version }) => version);
  }

  async archive(agent: Agent): Promise<Agent> {
    const archivedAt = new Date();
    await this.orm.agent.update({ where: this.key(agent.id), data: { archivedAt } });
    return { ...agent, archived_at: archivedAt.toISOString() };
  }
}
