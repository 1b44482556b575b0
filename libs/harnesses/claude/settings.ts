import { objects, string, type JsonObject } from '../base/json.ts';
import type { ProgramLaunch } from '../base/program.ts';
import {
  MCP_SERVER,
  LONG_TIMEOUT_MS,
  TOKEN_VARIABLE,
  type ConversationOptions,
  type ProgramEvent,
} from '../base/protocol.ts';

/**
 * Loads no settings files, so that nothing in the workspace or the home folder can add a hook or a permission.
 * @param tools The built-in tools to enable. Each asks for approval every time, even for a call that looks harmless.
 */
export function claudeLaunch(
  { url, token, model }: ConversationOptions,
  tools: string[],
  thread: string[],
): ProgramLaunch {
  const server = { type: 'http', url: `${url}/mcp`, headers: { Authorization: `Bearer \${${TOKEN_VARIABLE}}` } };
  const settings = { permissions: { ask: tools, allow: [`mcp__${MCP_SERVER}`] }, disableAllHooks: true };
  const timeouts = [
    'API_TIMEOUT_MS',
    'CLAUDE_STREAM_FIRST_BYTE_TIMEOUT_MS',
    'MCP_TOOL_TIMEOUT',
    'CLAUDE_CODE_MCP_TOOL_IDLE_TIMEOUT',
  ];
  return {
    args: [
      ...['-p', '--verbose', '--permission-mode', 'manual', '--setting-sources', '', '--disable-slash-commands'],
      ...['--settings', JSON.stringify(settings), '--tools', tools.join()],
      ...['--strict-mcp-config', '--mcp-config', JSON.stringify({ mcpServers: { [MCP_SERVER]: server } })],
      ...[`--model=${model.id}`, ...(model.effort ? ['--effort', model.effort] : []), ...thread],
    ],
    env: {
      ANTHROPIC_BASE_URL: url,
      ANTHROPIC_API_KEY: token,
      ANTHROPIC_DEFAULT_HAIKU_MODEL: model.id,
      CLAUDE_CODE_MAX_CONTEXT_TOKENS: String(model.contextWindow),
      CLAUDE_CODE_MAX_OUTPUT_TOKENS: String(model.maxOutputTokens),
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
      CLAUDE_CODE_DISABLE_BACKGROUND_TASKS: '1',
      // The policy assumes that a command starts in /workspace.
      CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR: '1',
      ...Object.fromEntries(timeouts.map((name) => [name, String(LONG_TIMEOUT_MS)])),
    },
  };
}

export const THREAD_MISSING = /No conversation found/;

/** Translates a `result` frame, which ends a prompt. */
export function endOf({ is_error, subtype, result, errors, stop_reason }: JsonObject): ProgramEvent {
  if (stop_reason === 'refusal') return { kind: 'end', stop: 'refusal' };
  if (!is_error) return { kind: 'end', stop: 'end' };
  const listed = Array.isArray(errors) ? errors.map(string).join(' ') : '';
  return { kind: 'failed', message: string(result) || listed || string(subtype) };
}

/** Reads the `system` frame that opens each prompt. */
export const mcpFailureNotices = ({ mcp_servers }: JsonObject): ProgramEvent[] =>
  objects(mcp_servers)
    .filter(({ status }) => status !== 'connected' && status !== 'pending')
    .map(({ name, status }) => ({
      kind: 'notice',
      code: 'harness_mcp_failed',
      message: `Claude Code could not start the MCP server ${string(name)} (${string(status)}), and goes on without its tools.`,
    }));
