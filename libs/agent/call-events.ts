// The events of a call. Built-in, MCP and custom tools each have their own in the shared core.
import { FRESH_SHELL } from '#policy';
import { settling, SYSTEM, type AuditDraft, type CallOutcome, type Draft, type DecisionRecord } from '#protocol';
import { evaluationOf, rulingOf, rulingOn, type Passage } from './gate.ts';
import { text, toContent } from './history.ts';
import type { Opaque } from './model.ts';
import { subjectOf, toolFor } from './offer.ts';
import type { Call, InTurn, Private, Refused } from './state.ts';
import type { ToolResult } from './tool.ts';
import { notice, type World } from './world.ts';

const UNAUDITED = ['read', 'glob', 'grep'];

type Passed = Exclude<Passage, { kind: 'consult' }>;

const decided = (passage: Passed, world: World) => ({
  evaluated_permission: passage.kind === 'refuse' ? ('deny' as const) : passage.kind,
  evaluation: evaluationOf(passage),
  paddock: rulingOn(passage, world),
});

/** A call as the model has just made it. */
export function made(
  call: Pick<Call, 'id' | 'name' | 'input' | 'via' | 'pushes' | 'approval'> & { opaque?: Opaque },
  passage: Passed,
  state: InTurn,
  world: World,
): Draft {
  const { id, input, via, pushes, opaque, approval } = call;
  const tool = toolFor(call, state, world);
  const { shell, ...subject } = subjectOf(call, tool, state.shell);
  const origin = tool?.origin;
  const name = origin?.tool ?? call.name;
  const hidden: Private['agent.tool_use'] = {
    opaque,
    shell,
    permission: tool?.permission ?? 'always_allow',
    ...(passage.kind === 'refuse' && { refused: passage.refused }),
    ...(name !== call.name && { alias: call.name }),
    ...(via && { via }),
    ...(tool?.subject && { subject }),
    ...(pushes.length > 0 && { pushes }),
    ...(approval && { approval }),
  };
  if (origin?.type === 'custom') return { type: 'tool.queued', tool_use_id: id, name, input, private: hidden };
  const fields = { id, name, input, ...decided(passage, world), private: hidden };
  return origin
    ? { type: 'agent.mcp_tool_use', mcp_server_name: origin.server, ...fields }
    : { type: 'agent.tool_use', ...fields };
}

/** A queued custom call, now that it is due or over. */
export function shown({ id, name, input, origin }: Call, passage: Passed, world: World): Draft {
  const hidden: Private['agent.custom_tool_use'] = {
    shell: FRESH_SHELL,
    permission: passage.permission ?? 'always_allow',
  };
  const fields = { id, name: origin?.tool ?? name, input, ...decided(passage, world), private: hidden };
  return { type: 'agent.custom_tool_use', ...fields };
}

const isOnDevice = (call: Call, state: InTurn, world: World): boolean =>
  subjectOf(call, toolFor(call, state, world), state.shell).tool.startsWith('device:');

export function started(call: Call, state: InTurn, world: World, ruling: DecisionRecord): Draft {
  const tool = toolFor(call, state, world);
  const { tool: name, shell } = subjectOf(call, tool, state.shell);
  // A device has yet to agree, so only its answer tells whether the call started.
  const action = isOnDevice(call, state, world) ? 'call.allowed' : 'call.started';
  const details = { ...ruling, agent_id: world.session.agent.id, cwd: shell.cwd };
  return {
    type: 'tool.started',
    tool_use_id: call.id,
    approval_id: call.approval?.id ?? null,
    ...ruling,
    audit: UNAUDITED.includes(name) ? undefined : audit(action, call, state, world, details),
  };
}

function resultOf(call: Call, result: ToolResult, outcome: CallOutcome): Draft {
  const { parts, isError, shell, fileSeen, jobSeen, outputs } = result;
  const fields = { content: toContent(parts), is_error: isError };
  if (call.origin?.type === 'custom')
    return {
      type: 'user.custom_tool_result',
      custom_tool_use_id: call.id,
      ...fields,
      paddock: { actor: SYSTEM, outcome },
    };
  if (call.origin) return { type: 'agent.mcp_tool_result', mcp_tool_use_id: call.id, ...fields, paddock: { outcome } };
  const hidden: Private['agent.tool_result'] | undefined =
    shell || fileSeen || jobSeen || outputs ? { shell, fileSeen, jobSeen, outputs } : undefined;
  return { type: 'agent.tool_result', tool_use_id: call.id, ...fields, paddock: { outcome }, private: hidden };
}

/** What the trail still lacks when a call ends: that it did not run, or that it did start. */
function auditOfEnd(
  call: Call,
  state: InTurn,
  world: World,
  details: { outcome: CallOutcome; reason: string },
): AuditDraft | undefined {
  const { outcome } = details;
  if (outcome !== 'ran' && outcome !== 'unknown')
    return outcome === 'invalid' && call.starts === 0 ? undefined : audit('call.refused', call, state, world, details);
  const isRecorded = call.starts > 0 && !isOnDevice(call, state, world);
  return isRecorded ? undefined : audit('call.started', call, state, world, { outcome });
}

/** Ends a call that was started, here or elsewhere. */
export function finished(call: Call, state: InTurn, world: World, result: ToolResult, outcome: CallOutcome): Draft {
  const reason = outcome === 'ran' ? '' : result.parts.map((part) => (part.type === 'text' ? part.text : '')).join('');
  return { ...resultOf(call, result, outcome), audit: auditOfEnd(call, state, world, { outcome, reason }) };
}

/** Takes back a start, when the worker knows that nothing ran. The call is then judged and started anew. */
export function putOff(call: Call, state: InTurn, world: World): Draft {
  const { id } = call;
  const reason = `The worker could not begin the call ${id}, and nothing of it ran. It is tried again.`;
  const hidden: Private['notice'] = { putOff: id };
  return {
    ...notice('call_put_off', reason),
    audit: auditOfEnd(call, state, world, { outcome: 'not_started', reason }),
    private: hidden,
  };
}

/** Ends an allowed call whose program has been closed, leaving its approval for when the program makes it again. */
export function postponed(call: Call): Draft {
  const { name, input, approval } = call;
  const reason =
    'The call is allowed, but did not run, because your process was closed while it waited. Make exactly the same call again, and it will run.';
  const hidden: Private['agent.tool_result'] = approval ? { permit: { name, input, approval } } : {};
  return { ...resultOf(call, { parts: [text(reason)], isError: true }, 'not_started'), private: hidden };
}

/** Ends a call that will not run, or whose end will not be waited for. */
export function closed(call: Call, state: InTurn, world: World, refused: Refused, passage?: Passed): Draft[] {
  const ruling = rulingOf(passage?.verdict, world);
  const { outcome, text: reason, rule = ruling.rule } = refused;
  const { tool } = subjectOf(call, toolFor(call, state, world), state.shell);
  const drafts: Draft[] = [];
  if (call.queued) drafts.push(shown(call, passage ?? { kind: 'refuse', code: outcome, refused }, world));
  if (call.approval?.status === 'pending')
    drafts.push(...settling({ id: call.approval.id, toolUseId: call.id, tool }, { status: 'cancelled', reason }));
  if (call.away) drafts.push({ type: 'tool.withdrawn', tool_use_id: call.id });
  const result = resultOf(call, { parts: [text(reason)], isError: true }, outcome);
  const details = { ...ruling, rule, outcome, reason };
  return [...drafts, { ...result, audit: auditOfEnd(call, state, world, details) }];
}

function audit(action: AuditDraft['action'], call: Call, state: InTurn, world: World, details: object): AuditDraft {
  const { turn } = state;
  const { tool, input } = subjectOf(call, toolFor(call, state, world), state.shell);
  return {
    action,
    actor: turn.requesters[0] ?? SYSTEM,
    targetId: call.id,
    details: {
      tool,
      input,
      turn_id: turn.id,
      requested_by: turn.requesters,
      approval_id: call.approval?.id ?? null,
      approver: call.approval?.by ?? null,
      ...details,
    },
  };
}
