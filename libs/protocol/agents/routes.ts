import { z } from 'zod';
import { ArchiveQuery, CreatedQuery, pageOf, PageQuery, QueryInt } from '../common/fields.ts';
import { conditional, defineRoutes } from '../common/route.ts';
import { Agent, CreateAgent, UpdateAgent } from './agents.ts';

export const agentRoutes = defineRoutes({
  createAgent: {
    method: 'POST',
    path: '/v1/agents',
    access: 'developer',
    summary: 'Create an agent',
    body: CreateAgent,
    reply: Agent,
  },
  listAgents: {
    method: 'GET',
    path: '/v1/agents',
    access: 'developer',
    summary: 'List agents',
    query: ArchiveQuery.extend(CreatedQuery.shape),
    reply: pageOf(Agent),
  },
  getAgent: {
    method: 'GET',
    path: '/v1/agents/:id',
    access: 'developer',
    summary: 'Get an agent',
    query: z.object({ version: QueryInt(1).optional() }),
    reply: Agent,
  },
  updateAgent: {
    method: 'POST',
    path: '/v1/agents/:id',
    access: 'developer',
    summary: 'Change an agent, as a new version',
    body: conditional(UpdateAgent),
    reply: Agent,
  },
  listAgentVersions: {
    method: 'GET',
    path: '/v1/agents/:id/versions',
    access: 'developer',
    summary: "List an agent's versions",
    query: PageQuery,
    reply: pageOf(Agent),
  },
  archiveAgent: {
    method: 'POST',
    path: '/v1/agents/:id/archive',
    access: 'developer',
    summary: 'Archive an agent; its sessions go on',
    reply: Agent,
  },
});
