import { z } from 'zod';
import { Agent, CreateAgent, UpdateAgent } from '../agents.ts';
import { CreateEnvironment, Environment, UpdateEnvironment } from '../environments.ts';
import { CreatedQuery, deleted, pageOf, PageQuery, QueryFlag, QueryInt } from '../fields.ts';
import { conditional } from './conditional.ts';
import { defineRoutes } from './route.ts';

const ArchiveQuery = PageQuery.extend({ include_archived: QueryFlag.default(false) });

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

  createEnvironment: {
    method: 'POST',
    path: '/v1/environments',
    access: 'developer',
    summary: 'Create an environment',
    body: CreateEnvironment,
    reply: Environment,
  },
  listEnvironments: {
    method: 'GET',
    path: '/v1/environments',
    access: 'developer',
    summary: 'List environments',
    query: ArchiveQuery,
    reply: pageOf(Environment),
  },
  getEnvironment: {
    method: 'GET',
    path: '/v1/environments/:id',
    access: 'developer',
    summary: 'Get an environment',
    reply: Environment,
  },
  updateEnvironment: {
    method: 'POST',
    path: '/v1/environments/:id',
    access: 'developer',
    summary: 'Change an environment',
    body: conditional(UpdateEnvironment),
    reply: Environment,
  },
  archiveEnvironment: {
    method: 'POST',
    path: '/v1/environments/:id/archive',
    access: 'developer',
    summary: 'Archive an environment; its sessions go on',
    reply: Environment,
  },
  deleteEnvironment: {
    method: 'DELETE',
    path: '/v1/environments/:id',
    access: 'developer',
    summary: 'Delete an environment that no session uses',
    reply: deleted('environment_deleted').extend({ environment_id: z.string() }),
  },
});
