// Translates ACP's tool calls. ACP defines a call's kind, locations and diffs, but each agent has its own input format.
import { posix } from 'node:path';
import type { ToolCallUpdate } from '@agentclientprotocol/sdk';
import type { ContentPart } from '#agent';
import { WORKSPACE } from '#sandbox';
import { object, string } from '../base/json.ts';
import { MCP_SERVER } from '../base/protocol.ts';
import { otherTool, shellUse, type ToolUse } from '../base/tools.ts';

const PADDOCK_TOOL = new RegExp(`^mcp_{1,2}${MCP_SERVER}_`);

/** A call of one of Paddock's own tools needs no approval here, since the policy applies when it arrives over MCP. */
export const isPaddockTool = ({ kind, toolCallId, title }: ToolCallUpdate): boolean =>
  (kind ?? 'other') === 'other' && (PADDOCK_TOOL.test(toolCallId) || PADDOCK_TOOL.test(title ?? ''));

export function textsOf({ content }: ToolCallUpdate): string[] {
  return (content ?? []).flatMap((item) =>
    item.type === 'content' && item.content.type === 'text' ? item.content.text : [],
  );
}

export function resultOf(call: ToolCallUpdate): ContentPart[] {
  const shown = textsOf(call).join('\n') || string(call.rawOutput);
  return [{ type: 'text', text: shown || (call.status === 'failed' ? 'It failed.' : 'Done.') }];
}

const quoted = (word: unknown): string => `'${string(word).replaceAll("'", `'\\''`)}'`;

function commandOf(call: ToolCallUpdate): ToolUse | null {
  const { command, cmd = command, cwd, workdir = cwd } = object(call.rawInput);
  // Gemini CLI gives the command only as the title, and its folder in a note.
  const line = Array.isArray(cmd) ? cmd.map(quoted).join(' ') : string(cmd) || call.title;
  const folder = string(workdir) || /^\[in (.*?)\](?: |$)/s.exec(textsOf(call)[0] ?? '')?.[1];
  return line ? shellUse(line, folder && posix.resolve(WORKSPACE, folder)) : null;
}

function changeOf({ content, locations, kind }: ToolCallUpdate): ToolUse | null {
  const diffs = (content ?? []).filter((item) => item.type === 'diff');
  const paths = [...new Set([...diffs, ...(locations ?? [])].map(({ path }) => path))];
  const [diff] = diffs;
  if (diff && kind === 'edit' && diffs.length === 1 && paths.length === 1) {
    const { path: file_path, oldText, newText } = diff;
    if (!oldText) return { tool: 'write', input: { file_path, content: newText } };
    return { tool: 'edit', input: { file_path, old_string: oldText, new_string: newText } };
  }
  const files = paths.map((file_path) => {
    const texts = diffs.find(({ path }) => path === file_path);
    const change = kind === 'delete' ? kind : 'update';
    return { file_path, change, ...(texts && { old_string: texts.oldText ?? '', new_string: texts.newText }) };
  });
  return files.length > 0 ? { tool: 'patch', input: { files } } : null;
}

function knownUse(call: ToolCallUpdate): ToolUse | null {
  const { kind, title, locations } = call;
  const [place, ...others] = locations ?? [];
  if (kind === 'execute') return commandOf(call);
  if (kind === 'edit' || kind === 'delete' || kind === 'move') return changeOf(call);
  if (others.length > 0) return null;
  if (kind === 'read' && place) return { tool: 'read', input: { file_path: place.path } };
  return kind === 'search' ? { tool: 'grep', input: { description: title, ...(place && { path: place.path }) } } : null;
}

export function toolUseOf(call: ToolCallUpdate): ToolUse {
  const { kind, title, locations, rawInput } = call;
  return (
    knownUse(call) ?? otherTool(kind ?? 'other', { title, paths: locations?.map(({ path }) => path), input: rawInput })
  );
}
