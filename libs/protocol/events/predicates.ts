import type { EventOf, EventType, SessionEvent } from './events.ts';

export type CallEvent = EventOf<'agent.tool_use' | 'agent.mcp_tool_use' | 'agent.custom_tool_use'>;
export type ResultEvent = EventOf<'agent.tool_result' | 'agent.mcp_tool_result' | 'user.custom_tool_result'>;

export const CALL_TYPES: readonly string[] = ['agent.tool_use', 'agent.mcp_tool_use', 'agent.custom_tool_use'];
export const RESULT_TYPES: readonly string[] = [
  'agent.tool_result',
  'agent.mcp_tool_result',
  'user.custom_tool_result',
];

/** An input that waits for a turn to take it up. */
export const isQueued = <Event extends { type: EventType }>(
  event: Event,
): event is Extract<Event, { type: 'user.message' | 'user.define_outcome' }> =>
  event.type === 'user.message' || event.type === 'user.define_outcome';

export const isCall = (event: SessionEvent): event is CallEvent => CALL_TYPES.includes(event.type);
export const isResult = (event: SessionEvent): event is ResultEvent => RESULT_TYPES.includes(event.type);

export function callIdOf(result: ResultEvent): string {
  if (result.type === 'agent.tool_result') return result.tool_use_id;
  return result.type === 'agent.mcp_tool_result' ? result.mcp_tool_use_id : result.custom_tool_use_id;
}

/** The tool's name as a policy writes it. */
export function toolOf(call: CallEvent | EventOf<'request.allowed'>): string {
  if (call.type === 'agent.tool_use' || call.type === 'request.allowed') return call.name;
  return call.type === 'agent.mcp_tool_use' ? `mcp:${call.mcp_server_name}/${call.name}` : `custom:${call.name}`;
}
