import { Inject, Injectable } from '@nestjs/common';
import { toParts, withinLimit, type Private } from '#agent';
import {
  found,
  ApiError,
  type Actor,
  type Draft,
  type InputEvent,
  type InputParams,
  type LogEntry,
  type TurnLimits,
  type UserMessageParams,
} from '#protocol';
import { SETTINGS, type Settings } from '#settings';
import type { Caller, SessionLog, TenantTx } from '#store';
import { authorize } from '../auth/authenticator.ts';
import { Decisions, interrupt } from '../approvals/decide.ts';
import { refuseIfChild } from './children.ts';
import { resolveContent } from './content.ts';

const inputsOf = (entries: LogEntry[]): InputEvent[] =>
  entries.flatMap(({ event }) =>
    event.type === 'user.message' ||
    event.type === 'user.interrupt' ||
    event.type === 'user.tool_confirmation' ||
    event.type === 'user.custom_tool_result'
      ? event
      : [],
  );

export function refuseIfArchived({ session }: SessionLog): void {
  if (session.archivedAt)
    throw new ApiError('session_archived', 'This session is archived and can only be read. Start another.');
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
      if (input.type === 'user.message')
        data.push(...inputsOf([await this.message(tx, log, caller.actor, input, field)]));
      else if (input.type === 'user.interrupt') data.push(...inputsOf([await interrupt(tx, log, caller.actor)]));
      else if (input.type === 'user.custom_tool_result')
        data.push(...(await this.result(tx, log, caller, input, field, data)));
      else data.push(...(await this.confirm(tx, log, caller, input, field, data)));
    }
    return { data };
  }

  async message(
    tx: TenantTx,
    log: SessionLog,
    actor: Actor,
    { content: blocks, paddock = {} }: UserMessageParams,
    field: string,
    limits?: TurnLimits,
  ): Promise<LogEntry> {
    refuseIfChild(log, field);
    const { turnId, queuedInputs } = log.session;
    const { delivery = 'queue', mode, expected_turn_id: expected } = paddock;
    const { PADDOCK_MAX_QUEUED_INPUTS: maxQueued } = this.settings;
    if (expected !== undefined && expected !== turnId) {
      const actual = turnId ? `the running turn is ${turnId}` : 'no turn is running';
      throw new ApiError(
        'turn_mismatch',
        `${field}.paddock.expected_turn_id: is ${expected}, but ${actual}. Leave it out to send the message anyway.`,
      );
    }
    if (queuedInputs >= maxQueued) {
      throw new ApiError(
        'limit_reached',
        `${field}: a session may have ${maxQueued} queued messages (PADDOCK_MAX_QUEUED_INPUTS). Wait for its turn to end, or interrupt it.`,
      );
    }
    const { content, parts } = await resolveContent(tx, blocks, `${field}.content`, this.settings);
    const hidden: Private['user.message'] | undefined = (limits ?? parts) && { limits, parts };
    return this.store(tx, log, {
      type: 'user.message',
      content,
      paddock: { actor, delivery, ...(mode && { mode }) },
      private: hidden,
    });
  }

  /** The first result counts. A later one appends nothing, and gets the one that counted. */
  private async result(
    tx: TenantTx,
    log: SessionLog,
    { actor }: Caller,
    input: Extract<InputParams, { type: 'user.custom_tool_result' }>,
    field: string,
    batch: InputEvent[],
  ): Promise<InputEvent[]> {
    const { custom_tool_use_id: callId } = input;
    const refusal = (problem: string) => new ApiError('invalid_request', `${field}.custom_tool_use_id: ${problem}`);
    const { call, result } = await tx.events.customCall(log.session.id, callId);
    if (!call) throw refusal('is not a custom call of this session. Use the id of an agent.custom_tool_use.');
    const first =
      result ?? batch.find((event) => event.type === 'user.custom_tool_result' && event.custom_tool_use_id === callId);
    if (first) return [first];
    const status = call.evaluated_permission === 'ask' && (await tx.approvals.ofCall(log.session.id, callId))?.status;
    if (status === 'pending')
      throw refusal('waits for an approval. Run the tool only after a user.tool_confirmation allows it.');
    // A worker is about to close it.
    if (status && status !== 'allowed') return [];

    const { content, parts } = await resolveContent(tx, input.content, `${field}.content`, this.settings);
    const hidden: Private['user.custom_tool_result'] = {
      parts: withinLimit(parts ?? toParts(content), this.settings.PADDOCK_MAX_RESULT_CHARS),
    };
    const fields = { custom_tool_use_id: callId, content, is_error: input.is_error ?? false, private: hidden };
    return inputsOf([
      await this.store(tx, log, { type: 'user.custom_tool_result', ...fields, paddock: { actor, outcome: 'ran' } }),
    ]);
  }

  private async store(tx: TenantTx, log: SessionLog, draft: Draft): Promise<LogEntry> {
    const entry = log.append(draft);
    await tx.sessions.chargeInput(log, entry, this.settings.PADDOCK_STORAGE_MB);
    return entry;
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
      throw new ApiError(
        'invalid_request',
        `${field}.tool_use_id: is not a call of this session that asked. Use the id of a call's event whose evaluated_permission is "ask".`,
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
