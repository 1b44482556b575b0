import type { Live } from '#client';
import type { SessionEvent } from '#protocol';
import type { ApprovalPrompter } from './prompter.ts';
import { stderr } from '../terminal/output.ts';

/** Puts a session's approvals to the user, and those of its children. */
export function followApprovals(live: Live, questions: ApprovalPrompter, event: SessionEvent): void {
  if (event.type === 'approval.requested') questions.add(event.approval_id);
  if (event.type === 'approval.resolved') questions.drop(event.approval_id);
  if (event.type !== 'tool.waiting' || !event.child_session_id) return;
  const { child_session_id: id } = event;
  const stop = live.session(id, {
    onError: () => questions.printWhenFree(() => stderr.note(`Cannot follow ${id}. Its approvals are in the inbox.`)),
    onEvent(next) {
      followApprovals(live, questions, next);
      if (next.type === 'turn.ended') stop();
    },
  });
}
