// How events change the calls of the turn's last reply.
import { addSpend, callIdOf, type EventOf, type LogEntry } from '#protocol';
import { clockedAt } from './clock.ts';
import { blocked, spend } from './escalation.ts';
import { permitFor } from './harness-state.ts';
import { toParts } from './history.ts';
import { seen } from './jobs.ts';
import { withSeen } from './seen-files.ts';
import { privateOf, type Call, type InTurn, type Private, type State, type Turn } from './state.ts';
import type { Answer, Origin } from './tool.ts';

const withCall = (turn: Turn, id: string, fields: (call: Call) => Partial<Call>): Turn => ({
  ...turn,
  calls: turn.calls.map((call) => (call.id === id ? { ...call, ...fields(call) } : call)),
});

export const takeBackStart = (turn: Turn, id: string): Turn =>
  withCall(turn, id, ({ starts, putOff = 0 }) => ({ starts: starts - 1, putOff: putOff + 1 }));

export function changeInCalls(state: InTurn, entry: LogEntry): Partial<State> {
  const { event } = entry;
  const { turn } = state;
  const open = (id: string): Call | undefined => turn.calls.find((call) => call.id === id && !call.result);

  switch (event.type) {
    case 'agent.tool_use':
    case 'agent.mcp_tool_use':
    case 'tool.queued':
      return { turn: makeCall(turn, event, privateOf(entry, event)) };
    case 'agent.custom_tool_use':
      return { turn: withCall(turn, event.id, () => ({ queued: false })) };
    case 'approval.requested': {
      const { questions, blockedCallId } = privateOf(entry, event);
      const approval = { id: event.approval_id, status: 'pending', questions, by: null, reason: null } as const;
      const asking = withCall(turn, event.tool_use_id, ({ asks }) => ({ approval, asks: asks + 1 }));
      return { turn: { ...asking, blocks: spend(turn.blocks, blockedCallId, event.tool_use_id) } };
    }
    case 'approval.resolved': {
      const { status, decided_by: by, reason } = event;
      const settled = withCall({ ...turn, waitingOn: null }, event.tool_use_id, ({ approval }) => ({
        approval: approval && { ...approval, status, by, reason },
      }));
      const atHead = turn.calls.find(({ result }) => !result)?.id === event.tool_use_id;
      return { turn: atHead ? { ...settled, progressAt: Date.parse(event.processed_at) } : settled };
    }
    case 'tool.started': {
      const started = withCall(turn, event.tool_use_id, ({ starts }) => ({ starts: starts + 1 }));
      const call = open(event.tool_use_id);
      if (call?.answer) return endCall({ ...state, turn: started }, call.id, call.answer, event);
      // A client's time runs from here, however long the call has waited for a worker.
      return {
        turn: call?.origin?.type === 'custom' ? { ...started, progressAt: Date.parse(event.processed_at) } : started,
      };
    }
    case 'tool.waiting': {
      const clocked = clockedAt(turn, Date.parse(event.processed_at));
      const delegated = event.child_session_id && { delegatedAtMs: clocked.activeMs };
      return {
        turn: withCall(clocked, event.tool_use_id, () => ({ away: true, ...delegated })),
        ...(delegated && { files: { ...state.files, shared: true } }),
      };
    }
    case 'tool.answered': {
      const given = privateOf(entry, event);
      const activeMs = (open(event.tool_use_id)?.delegatedAtMs ?? -Infinity) + (given.activeMs ?? 0);
      const clocked = clockedAt(turn, Date.parse(event.processed_at), activeMs);
      const answered = withCall(clocked, event.tool_use_id, ({ answer }) => ({ answer: answer ?? given }));
      return { turn: event.spend ? { ...answered, spend: addSpend(turn.spend, event.spend) } : answered };
    }
    case 'network.blocked':
      return { turn: { ...turn, blocks: blocked(turn, event.tool_use_id) } };
    case 'user.custom_tool_result': {
      const call = open(event.custom_tool_use_id);
      const { outcome } = event.paddock;
      const answer = {
        parts: privateOf(entry, event).parts ?? toParts(event.content),
        isError: event.is_error,
        outcome,
      };
      if (!call) return {};
      // A client that has seen the approval can answer before a worker has recorded the start.
      const early = outcome === 'ran' && call.starts === 0;
      return early ? { turn: withCall(turn, call.id, () => ({ answer })) } : endCall(state, call.id, answer, event);
    }
    case 'agent.tool_result':
    case 'agent.mcp_tool_result': {
      const {
        shell = state.shell,
        fileSeen,
        jobSeen,
        outputs,
        permit,
      } = privateOf(entry, { type: 'agent.tool_result' });
      const permits = permit ? [...turn.permits, permit] : turn.permits;
      const ending = { ...state, turn: { ...turn, permits, uncollected: turn.uncollected || outputs === true } };
      return {
        ...endCall(ending, callIdOf(event), { parts: toParts(event.content), isError: event.is_error }, event),
        shell,
        files: withSeen(state.files, fileSeen),
        jobs: jobSeen ? seen(state.jobs, jobSeen) : state.jobs,
      };
    }
    default:
      return {};
  }
}

type Making = EventOf<'agent.tool_use' | 'agent.mcp_tool_use' | 'tool.queued'>;

function originOf(event: Making): Origin | null {
  if (event.type === 'agent.tool_use') return null;
  const tool = event.name;
  return event.type === 'tool.queued' ? { type: 'custom', tool } : { type: 'mcp', server: event.mcp_server_name, tool };
}

function makeCall(turn: Turn, event: Making, hidden: Private['agent.tool_use']): Turn {
  const { opaque, refused = null, alias: name = event.name, via, pushes = [], approval = null } = hidden;
  const queued = event.type === 'tool.queued';
  const made = { id: queued ? event.tool_use_id : event.id, name, input: event.input };
  const used = approval && permitFor(turn, made);
  const unasked = !queued && event.paddock.unasked;
  const unbegun = {
    approval,
    ...(unasked && { unasked }),
    asks: 0,
    starts: 0,
    away: false,
    answer: null,
    result: null,
  };
  return {
    ...turn,
    permits: turn.permits.filter((permit) => permit !== used),
    reply: [...turn.reply, { type: 'call', ...made, ...via, opaque }],
    calls: [
      ...turn.calls,
      { ...made, ...(via && { via }), origin: originOf(event), queued, pushes, refused, ...unbegun },
    ],
  };
}

function endCall(
  { turn, history }: InTurn,
  callId: string,
  { parts, isError }: Pick<Answer, 'parts' | 'isError'>,
  at: { processed_at: string },
): Pick<State, 'history' | 'turn'> {
  const { calls } = withCall(turn, callId, ({ name, via }) => ({
    result: { callId, name: via?.name ?? name, parts, isError },
  }));
  const results = calls.flatMap((call) => call.result ?? []);
  const complete = results.length === calls.length;
  return {
    history: complete ? [...history, { role: 'tool', results }] : history,
    turn: { ...turn, calls: complete ? [] : calls, progressAt: Date.parse(at.processed_at) },
  };
}
