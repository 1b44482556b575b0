import type { Live } from '#client';
import type { SessionEvent } from '#protocol';
import type { Asker } from './prompter.ts';
import { stderr } from '../terminal/screen.ts';

/** Puts a session's approvals to the user, and those of its children. */
export function followApprovals(live: Live, questions: Asker, event: SessionEvent): void {
  if (event.type === 'approval.requested') questions.add(event.approval_id);
  if (event.type === 'approval.resolved') questions.drop(event.approval_id);
  if (event.type !== 'tool.waiting' || !event.child_session_id) return;
  const { child_session_id: id } = event;
  const stop = live.session(id, {
    onError: () => questions.between(() => stderr.note(`Cannot follow ${id}. Its approvals are in the inbox.`)),
    onEvent(next) {
      followApprovals(live, questions, next);
      if (next.type === 'turn.ended') stop();
    },
  });
}
