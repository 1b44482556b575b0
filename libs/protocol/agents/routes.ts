import { z } from 'zod';
import { collection } from '../common/collection.ts';
import { ArchiveQuery, CreatedQuery, pageOf, PageQuery, QueryInt } from '../common/fields.ts';
import { defineRoutes } from '../common/route.ts';
import { Agent, CreateAgent, UpdateAgent } from './agents.ts';

const agents = collection('/v1/agents', Agent, { read: 'developer', write: 'developer' });

export const agentRoutes = defineRoutes({
  createAgent: agents.create('Create an agent', CreateAgent),
  listAgents: agents.list('List agents', ArchiveQuery.extend(CreatedQuery.shape)),
  getAgent: { ...agents.get('Get an agent'), query: z.object({ version: QueryInt(1).optional() }) },
  updateAgent: agents.update('Change an agent, as a new version', UpdateAgent),
  listAgentVersions: {
    method: 'GET',
    path: '/v1/agents/:id/versions',
    access: 'developer',
    summary: "List an agent's versions",
    query: PageQuery,
    reply: pageOf(Agent),
  },
  archiveAgent: agents.archive('Archive an agent; its sessions go on'),
});
