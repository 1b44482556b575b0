import type { AgentContext, PermissionOption } from '@agentclientprotocol/sdk';
import { PaddockError, type Client, type Live } from '#client';
import { hasRole, type Approval, type Role, type SessionEvent } from '#protocol';
import { paddockCommand } from '../common/local-server.ts';
import { describeGrant, showApproval, WHO_MAY_ANSWER } from '../approvals/card.ts';
import { TerminalWriter } from '../terminal/output.ts';
import { fenced } from './content.ts';
import { textContent } from './describe-call.ts';
import { toEditorError } from './errors.ts';
import type { EditorThread } from './thread.ts';

interface PermissionChoice extends PermissionOption {
  answer: Parameters<Client['decideApproval']>[1];
}

interface PermissionsContext {
  sessionId: string;
  client: Client;
  role: Role;
  live: Live;
  editor: AgentContext;
  thread: EditorThread;
}

/** Puts a session's approvals to the editor, and those of its children. */
export class PermissionRequests {
  private readonly open = new Map<string, AbortController>();
  private readonly closing = new AbortController();

  constructor(private readonly context: PermissionsContext) {}

  event(event: SessionEvent): void {
    if (event.type === 'approval.requested') this.add(event.approval_id);
    if (event.type === 'approval.resolved') this.withdraw(event.approval_id);
    if (event.type === 'tool.waiting' && event.child_session_id) this.followChild(event.child_session_id);
  }

  close(): void {
    this.closing.abort();
    for (const id of this.open.keys()) this.withdraw(id);
  }

  private add(id: string): void {
    const settled = new AbortController();
    this.open.set(id, settled);
    this.ask(id, settled.signal).catch((error: unknown) => {
      if (error instanceof PaddockError && error.code === 'approval_settled')
        return this.context.thread.remark(error.message);
      if (settled.signal.aborted) return;
      const inbox = `\`${paddockCommand()} approvals list\` shows what is still open.`;
      this.context.thread.remark(`${id} was not answered from here. ${toEditorError(error).message}\n${inbox}`);
    });
  }

  private withdraw(id: string): void {
    this.open.get(id)?.abort();
    this.open.delete(id);
  }

  private followChild(id: string): void {
    const { live, thread } = this.context;
    const stop = live.session(id, {
      onError: () => thread.remark(`Cannot follow ${id}. Its approvals are in the inbox.`),
      onEvent: (event) => {
        this.event(event);
        thread.calls.progress(event);
        if (event.type === 'turn.ended') stop();
      },
    });
  }

  private async ask(id: string, signal: AbortSignal): Promise<void> {
    const { sessionId, client, role, editor, thread } = this.context;
    const approval = await client.getApproval(id, { signal, retries: Infinity });
    if (approval.status !== 'pending' || signal.aborted) return;
    const call = thread.calls.asking(approval);
    const refer = (why: string): void =>
      thread.remark(`A call of ${approval.tool} waits for approval. ${why} Answer at <${approval.url}>`);
    const barred = hasRole(role, 'approver') ? WHO_MAY_ANSWER[approval.approver] : `A ${role}'s key may not answer.`;
    if (barred) return refer(barred);

    const choices = choicesFor(approval);
    const options = choices.map(({ answer: _answer, ...option }) => option);
    const toolCall = { ...call, content: [textContent(fenced(cardOf(approval))), ...(call.content ?? [])] };
    const picked = await editor
      .request('session/request_permission', { sessionId, toolCall, options }, { cancellationSignal: signal })
      .then(({ outcome }) => (outcome.outcome === 'selected' ? outcome.optionId : null))
      .catch(() => null);
    if (this.closing.signal.aborted) return;
    const choice = choices.find(({ optionId }) => optionId === picked);
    // Only a person's choice is an answer. One that comes too late is sent too, so that the gateway says what happened instead.
    if (choice) await client.decideApproval(id, choice.answer, { signal: this.closing.signal, retries: Infinity });
    else if (!signal.aborted) refer('The editor gave no answer.');
  }
}

function choicesFor({ suggested_grant: grant }: Approval): PermissionChoice[] {
  const similar: PermissionChoice | null = grant && {
    optionId: 'allow_session',
    name: `Allow for this session: ${describeGrant(grant)}`,
    kind: 'allow_always',
    answer: { decision: 'allow', scope: 'session' },
  };
  return [
    { optionId: 'allow', name: 'Allow', kind: 'allow_once', answer: { decision: 'allow' } },
    ...(similar ? [similar] : []),
    { optionId: 'deny', name: 'Deny', kind: 'reject_once', answer: { decision: 'deny' } },
    { optionId: 'stop', name: 'Deny and stop', kind: 'reject_once', answer: { decision: 'deny', interrupt: true } },
  ];
}

/** What the terminal shows, so that an approver knows as much in either place. */
function cardOf(approval: Approval): string {
  const pieces: string[] = [];
  showApproval(new TerminalWriter({ write: (text) => pieces.push(text) }, { newlines: 2 }), approval);
  return pieces.join('').replace(/^┃ /gm, '');
}
