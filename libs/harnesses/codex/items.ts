// Translates Codex's items into tool calls and results.
import type { PlanEntry } from '#protocol';
import { object, objects, string, type JsonObject } from '../base/json.ts';
import type { ProgramEvent } from '../base/protocol.ts';
import { otherTool, shellUse, type ToolUse } from '../base/tools.ts';

/** Returns null if the item is not a tool call, or calls one of Paddock's tools, which are judged when they arrive over MCP. */
export function toolUseOf(item: JsonObject): ToolUse | null {
  const { type, command, cwd, changes, path } = item;
  if (type === 'commandExecution') return string(command) ? shellUse(string(command), string(cwd)) : null;
  if (type === 'imageView') return { tool: 'read', input: { file_path: string(path) } };
  if (type === 'collabAgentToolCall') return otherTool(string(item['tool']) || type, { prompt: item['prompt'] });
  if (type !== 'fileChange') return null;
  const files = objects(changes).map(({ path: file_path, kind, diff }) => {
    const { type: change, move_path } = object(kind);
    return { file_path, change, ...(string(move_path) && { move_to: move_path }), diff };
  });
  return { tool: 'patch', input: { files } };
}

export function resultOf({ id, type, status, aggregatedOutput, exitCode }: JsonObject): ProgramEvent {
  const failed = status === 'failed' || status === 'declined';
  const code = typeof exitCode === 'number' && exitCode !== 0 ? `\n[Exit code ${exitCode}]` : '';
  const otherwise = failed ? 'It failed.' : type === 'commandExecution' ? '(no output)' : 'Done.';
  const text = (string(aggregatedOutput) + code).trim() || otherwise;
  return { kind: 'result', key: string(id), parts: [{ type: 'text', text }], isError: failed || code !== '' };
}

export const planOf = (steps: unknown): PlanEntry[] =>
  objects(steps).map(({ step, status }) => ({
    text: string(step),
    status: status === 'inProgress' ? 'in_progress' : status === 'completed' ? status : 'pending',
  }));
