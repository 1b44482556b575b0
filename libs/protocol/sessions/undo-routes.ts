import { defineRoutes } from '../common/route.ts';
import { SessionRewound } from '../events/extensions.ts';
import { Session } from './sessions.ts';
import { ForkSession, RewindPreview, RewindTarget } from '../undo/undo.ts';

export const undoRoutes = defineRoutes({
  previewRewind: {
    method: 'GET',
    path: '/v1/sessions/:id/rewind',
    access: 'viewer',
    summary: 'Say what a rewind would undo, and what it would not',
    query: RewindTarget,
    reply: RewindPreview,
  },
  rewindSession: {
    method: 'POST',
    path: '/v1/sessions/:id/rewind',
    access: 'developer',
    summary: 'Put files and conversation back to just before a turn, or before an earlier rewind',
    body: RewindTarget,
    reply: SessionRewound,
  },
  forkSession: {
    method: 'POST',
    path: '/v1/sessions/:id/fork',
    access: 'developer',
    summary: 'Create a session with the files and conversation as a turn left them',
    body: ForkSession,
    reply: Session,
  },
});
