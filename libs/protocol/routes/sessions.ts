import { z } from 'zod';
import { InputEvent, SessionEvent } from '../events.ts';
import {
  CreatedQuery,
  deleted,
  Id,
  Order,
  pageOf,
  PageQuery,
  QueryFlag,
  QueryInt,
  queryList,
  unsupported,
} from '../fields.ts';
import { SendEvents } from '../inputs.ts';
import {
  CreateRun,
  CreateSession,
  Run,
  Session,
  SessionStatus,
  Turn,
  UpdateSession,
  WorkspaceFolder,
} from '../sessions.ts';
import { conditional } from './conditional.ts';
import { defineRoutes } from './route.ts';

export const SessionQuery = PageQuery.extend({
  ...CreatedQuery.shape,
  agent_id: Id.optional(),
  agent_version: QueryInt(1).optional(),
  parent_session_id: Id.optional().describe('Only the children of this session.'),
  statuses: queryList(SessionStatus).optional(),
  include_archived: QueryFlag.default(false),
  order: Order.default('desc'),
  deployment_id: unsupported('Paddock has no deployments'),
  memory_store_id: Id.optional(),
}).refine((query) => query.agent_version === undefined || query.agent_id !== undefined, {
  path: ['agent_version'],
  error: 'goes only with agent_id',
});
export type SessionQuery = z.infer<typeof SessionQuery>;

const extensions = QueryFlag.default(false).describe("Include Paddock's own event types.");

// The core knows types that Paddock never emits, and adds more over time, so any well-formed name is a valid filter.
const TypeName = z.string().regex(/^([a-z_]+\.[a-z_]+|notice)$/, 'must be an event type, such as agent.message');

export const EventQuery = PageQuery.extend({
  ...CreatedQuery.shape,
  limit: QueryInt(1, 1000).default(1000),
  order: Order.default('asc'),
  types: queryList(TypeName).optional(),
  extensions,
});
export type EventQuery = z.infer<typeof EventQuery>;

const StreamQuery = z.object({
  after: QueryInt(0).optional().describe('Resume after this seq. The Last-Event-ID header does the same, and wins.'),
  event_deltas: queryList(z.enum(['agent.message', 'agent.thinking', 'tool.output'])).optional(),
  extensions,
});

export const sessionRoutes = defineRoutes({
  createSession: {
    method: 'POST',
    path: '/v1/sessions',
    access: 'developer',
    summary: 'Create a session',
    body: CreateSession,
    reply: Session,
  },
  listSessions: {
    method: 'GET',
    path: '/v1/sessions',
    access: 'viewer',
    summary: 'List sessions',
    query: SessionQuery,
    reply: pageOf(Session).extend({ prev_page: z.string().nullable() }),
  },
  getSession: { method: 'GET', path: '/v1/sessions/:id', access: 'viewer', summary: 'Get a session', reply: Session },
  updateSession: {
    method: 'POST',
    path: '/v1/sessions/:id',
    access: 'developer',
    summary: 'Change a session',
    body: conditional(UpdateSession),
    reply: Session,
  },
  archiveSession: {
    method: 'POST',
    path: '/v1/sessions/:id/archive',
    access: 'developer',
    summary: 'End a session and keep it readable',
    reply: Session,
  },
  deleteSession: {
    method: 'DELETE',
    path: '/v1/sessions/:id',
    access: 'developer',
    summary: 'Stop a session and delete its log and workspace',
    query: z.object({
      delete_outputs: QueryFlag.default(false).describe(
        "Also delete its outputs and its children's, which otherwise stay as files.",
      ),
    }),
    reply: deleted('session_deleted'),
  },

  sendEvents: {
    method: 'POST',
    path: '/v1/sessions/:id/events',
    access: 'approver',
    summary: 'Send confirmations, or as a developer also messages and interrupts',
    body: SendEvents,
    reply: z.object({ data: z.array(InputEvent) }),
  },
  listEvents: {
    method: 'GET',
    path: '/v1/sessions/:id/events',
    access: 'viewer',
    summary: "List a session's events",
    query: EventQuery,
    reply: pageOf(SessionEvent),
  },
  streamEvents: {
    method: 'GET',
    path: '/v1/sessions/:id/events/stream',
    access: 'viewer',
    summary: "Follow a session's events",
    query: StreamQuery,
    reply: z.void(),
    produces: ['text/event-stream'],
  },
  listTurns: {
    method: 'GET',
    path: '/v1/sessions/:id/turns',
    access: 'viewer',
    summary: "List a session's turns, oldest first",
    query: PageQuery,
    reply: pageOf(Turn),
  },
  readWorkspace: {
    method: 'GET',
    path: '/v1/sessions/:id/workspace',
    access: 'viewer',
    summary: "A folder's listing or a file's bytes",
    query: z.object({ path: z.string().max(4096).default('') }),
    reply: WorkspaceFolder,
    produces: ['application/octet-stream'],
  },

  createRun: {
    method: 'POST',
    path: '/v1/runs',
    access: 'developer',
    summary: 'Run one task in a new session',
    body: CreateRun,
    reply: Run,
  },
  getRun: {
    method: 'GET',
    path: '/v1/runs/:id',
    access: 'viewer',
    summary: 'Get a run',
    query: z.object({ wait: QueryFlag.default(false) }),
    reply: Run,
  },
});
