import { z } from 'zod';
import { deleted, pageOf, PageQuery, QueryFlag } from '../common/fields.ts';
import { conditional, defineRoutes } from '../common/route.ts';
import { InputEvent, SessionEvent } from '../events/events.ts';
import { SendEvents } from '../events/inputs.ts';
import { EventQuery, StreamQuery } from '../events/queries.ts';
import { CreateRun, Run } from './runs.ts';
import { CreateSession, Session, SessionQuery, Turn, UpdateSession, WorkspaceFolder } from './sessions.ts';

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
