import { z } from 'zod';
import { collection } from '../common/collection.ts';
import { CreatedQuery, deleted, Id, pageOf, PageQuery, QueryFlag } from '../common/fields.ts';
import { defineRoutes } from '../common/route.ts';
import { InputEvent } from '../events/core.ts';
import { SessionEvent } from '../events/events.ts';
import { SendEvents } from '../events/inputs.ts';
import { EventQuery, StreamQuery } from '../events/queries.ts';
import { CreateRun, Run } from './runs.ts';
import { CreateSession, Session, SessionQuery, Turn, UpdateSession, WorkspaceFolder } from './sessions.ts';

const sessions = collection('/v1/sessions', Session, { read: 'viewer', write: 'developer' });
const runs = collection('/v1/runs', Run, { read: 'viewer', write: 'developer' });

export const sessionRoutes = defineRoutes({
  createSession: sessions.create('Create a session', CreateSession),
  listSessions: {
    ...sessions.list('List sessions', SessionQuery),
    reply: pageOf(Session).extend({ prev_page: z.string().nullable() }),
  },
  listSessionAgents: {
    method: 'GET',
    path: '/v1/session_agents',
    access: 'viewer',
    summary: 'List the names of the agents that have sessions',
    query: PageQuery,
    reply: pageOf(z.object({ id: z.string(), name: z.string() })),
  },
  getSession: { ...sessions.get('Get a session'), worker: ['token'], sessionToken: { needs: ['read'], id: 'session' } },
  updateSession: sessions.update('Change a session', UpdateSession),
  archiveSession: sessions.archive('End a session and keep it readable'),
  deleteSession: {
    ...sessions.delete('Stop a session and delete its log and workspace', deleted('session_deleted')),
    query: z.object({
      delete_outputs: QueryFlag.default(false).describe(
        "Also delete its outputs and its children's, which otherwise stay as files.",
      ),
    }),
  },

  sendEvents: {
    method: 'POST',
    path: '/v1/sessions/:id/events',
    access: 'approver',
    worker: ['token'],
    sessionToken: { needs: ['send', 'approve'], id: 'session' },
    summary: 'Send confirmations, or as a developer also messages and interrupts',
    body: SendEvents,
    reply: z.object({ data: z.array(InputEvent) }),
  },
  withdrawMessages: {
    method: 'POST',
    path: '/v1/sessions/:id/withdraw',
    access: 'developer',
    summary: 'Take back messages that no turn has taken up',
    body: z.strictObject({ message_id: Id.optional().describe("The id of one message's event. By default, all.") }),
    reply: z.object({ message_ids: z.array(z.string()) }),
  },
  retrySession: {
    method: 'POST',
    path: '/v1/sessions/:id/retry',
    access: 'developer',
    summary: 'Go on from where the last turn failed or ran out of budget, with no new message',
    reply: Session,
  },
  listEvents: {
    method: 'GET',
    path: '/v1/sessions/:id/events',
    access: 'viewer',
    worker: ['token'],
    sessionToken: {
      needs: ['read'],
      id: 'session',
      query: ['limit', 'page', 'order', 'types', 'extensions', ...Object.keys(CreatedQuery.shape)],
    },
    summary: "List a session's events",
    query: EventQuery,
    reply: pageOf(SessionEvent),
  },
  streamEvents: {
    method: 'GET',
    path: '/v1/sessions/:id/events/stream',
    access: 'viewer',
    worker: ['token'],
    sessionToken: { needs: ['read'], id: 'session', query: ['after', 'event_deltas', 'extensions', 'session_token'] },
    summary: "Follow a session's events",
    query: StreamQuery,
    reply: z.void(),
    produces: ['text/event-stream'],
  },
  listTurns: {
    method: 'GET',
    path: '/v1/sessions/:id/turns',
    access: 'viewer',
    sessionToken: { needs: ['read'], id: 'session', query: ['limit', 'page'] },
    summary: "List a session's turns, oldest first",
    query: PageQuery,
    reply: pageOf(Turn),
  },
  readWorkspace: {
    method: 'GET',
    path: '/v1/sessions/:id/workspace',
    access: 'viewer',
    summary: "A folder's listing or a file's bytes",
    query: z.object({
      path: z.string().max(4096).default(''),
      checkpoint_id: z.string().max(100).optional().describe('By default, the files as they are now.'),
    }),
    reply: WorkspaceFolder,
    produces: ['application/octet-stream'],
  },

  createRun: runs.create('Run one task in a new session', CreateRun),
  getRun: { ...runs.get('Get a run'), query: z.object({ wait: QueryFlag.default(false) }) },
});
