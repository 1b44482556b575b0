import { Inject, Injectable } from '@nestjs/common';
import type { Private } from '#agent';
import {
  found,
  Refusal,
  type Actor,
  type InputEvent,
  type InputParams,
  type LogEntry,
  type TurnLimits,
  type UserMessageParams,
} from '#protocol';
import { SETTINGS, type Settings } from '#settings';
import type { Caller, SessionLog, TenantTx } from '#store';
import { authorize } from '../access/authenticator.ts';
import { Decisions, interrupt } from '../approvals/decisions.ts';
import { checkImage } from './images.ts';

const inputsOf = (entries: LogEntry[]): InputEvent[] =>
  entries.flatMap(({ event }) =>
    event.type === 'user.message' || event.type === 'user.interrupt' || event.type === 'user.tool_confirmation'
      ? event
      : [],
  );

export function refuseIfArchived({ session }: SessionLog): void {
  if (session.archivedAt)
    throw new Refusal('session_archived', 'This session is archived and can only be read. Start another.');
}

/** Accepts what clients send to a session, over REST and the WebSocket alike. A batch is taken whole or not at all. */
@Injectable()
export class Inputs {
  constructor(
    private readonly decisions: Decisions,
    @Inject(SETTINGS) private readonly settings: Settings,
  ) {}

  async send(tx: TenantTx, caller: Caller, sessionId: string, inputs: InputParams[]): Promise<{ data: InputEvent[] }> {
    authorize(caller, inputs.every(({ type }) => type === 'user.tool_confirmation') ? 'approver' : 'developer');
    const log = found(await tx.sessions.lock(sessionId), 'session', sessionId);
    refuseIfArchived(log);
    const data: InputEvent[] = [];
    for (const [index, input] of inputs.entries()) {
      const field = `events[${index}]`;
      if (input.type === 'user.message') data.push(...inputsOf([this.message(log, caller.actor, input, field)]));
      else if (input.type === 'user.interrupt') data.push(...inputsOf([await interrupt(tx, log, caller.actor)]));
      else data.push(...(await this.confirm(tx, log, caller, input, field, data)));
    }
    return { data };
  }

  message(
    log: SessionLog,
    actor: Actor,
    { content, paddock = {} }: UserMessageParams,
    field: string,
    limits?: TurnLimits,
  ): LogEntry {
    const { turnId, queuedInputs } = log.session;
    const { delivery = 'queue', mode, expected_turn_id: expected } = paddock;
    const { PADDOCK_MAX_QUEUED_INPUTS: maxQueued, PADDOCK_MAX_IMAGE_BYTES: maxImageBytes } = this.settings;
    if (expected !== undefined && expected !== turnId) {
      const actual = turnId ? `the running turn is ${turnId}` : 'no turn is running';
      throw new Refusal(
        'turn_mismatch',
        `${field}.paddock.expected_turn_id: is ${expected}, but ${actual}. Leave it out to send the message anyway.`,
      );
    }
    if (queuedInputs >= maxQueued) {
      throw new Refusal(
        'limit_reached',
        `${field}: a session may have ${maxQueued} queued messages (PADDOCK_MAX_QUEUED_INPUTS). Wait for its turn to end, or interrupt it.`,
      );
    }
    const hidden: Private['user.message'] | undefined = limits && { limits };
    return log.append({
      type: 'user.message',
      content: content.map((block, index) => checkImage(block, `${field}.content[${index}]`, maxImageBytes)),
      paddock: { actor, delivery, ...(mode && { mode }) },
      private: hidden,
    });
  }

  /** A repeat of the same answer appends nothing, and gets the confirmation that counted. */
  private async confirm(
    tx: TenantTx,
    log: SessionLog,
    caller: Caller,
    input: Extract<InputParams, { type: 'user.tool_confirmation' }>,
    field: string,
    batch: InputEvent[],
  ): Promise<InputEvent[]> {
    const { tool_use_id: callId, result: decision, deny_message } = input;
    const approval = await tx.approvals.ofCall(log.session.id, callId);
    if (!approval) {
      throw new Refusal(
        'invalid_request',
        `${field}.tool_use_id: is not a call of this session that asked. Use the id of an agent.tool_use whose evaluated_permission is "ask".`,
      );
    }
    const appended = inputsOf(
      await this.decisions.answer(tx, log, approval, caller, {
        decision,
        scope: 'once',
        reason: deny_message ?? undefined,
      }),
    );
    if (appended.length > 0) return appended;
    const first =
      batch.find((event) => event.type === 'user.tool_confirmation' && event.tool_use_id === callId) ??
      (await tx.events.confirmationOf(log.session.id, callId));
    return first ? [first] : [];
  }
}
