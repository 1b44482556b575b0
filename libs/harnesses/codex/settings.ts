import { WORKSPACE } from '#sandbox';
import type { ProgramLaunch } from '../base/program.ts';
import { MCP_SERVER, LONG_TIMEOUT_MS, TOKEN_VARIABLE, type ConversationOptions } from '../base/protocol.ts';

/** These features reach OpenAI's services, run commands without approval, or start turns of their own. */
const FEATURES_OFF =
  'apps plugins hooks goals multi_agent memories image_generation browser_use computer_use tool_suggest shell_snapshot unified_exec_tty';

const table = (fields: Record<string, unknown>): string =>
  `{${Object.entries(fields)
    .map(([name, value]) => `${name}=${JSON.stringify(value)}`)
    .join(',')}}`;

/** Passes the settings as flags, which override every file, and removes the files that could hold a standing permission. */
export function codexLaunch({ url, model }: ConversationOptions, more: string[] = []): ProgramLaunch {
  const provider = { name: 'Paddock', base_url: `${url}/v1`, env_key: TOKEN_VARIABLE, wire_api: 'responses' };
  const server = { url: `${url}/mcp`, bearer_token_env_var: TOKEN_VARIABLE, required: true };
  const settings = [
    `model=${JSON.stringify(model.id)}`,
    `model_context_window=${model.contextWindow}`,
    ...(model.effort ? [`model_reasoning_effort="${model.effort === 'max' ? 'xhigh' : model.effort}"`] : []),
    'model_provider="paddock"',
    `model_providers.paddock=${table({ ...provider, stream_idle_timeout_ms: LONG_TIMEOUT_MS })}`,
    `mcp_servers.${MCP_SERVER}=${table({ ...server, default_tools_approval_mode: 'approve', tool_timeout_sec: LONG_TIMEOUT_MS / 1000 })}`,
    `projects={"${WORKSPACE}"={trust_level="untrusted"}}`,
    'allow_login_shell=false',
    'web_search="disabled"',
    'tools.update_plan.enabled=true',
    'analytics.enabled=false',
    'check_for_update_on_startup=false',
    ...FEATURES_OFF.split(' ').map((feature) => `features.${feature}=false`),
    ...more,
  ];
  return {
    args: settings.flatMap((setting) => ['-c', setting]),
    setUp: 'mkdir -p ~/.codex; rm -rf ~/.codex/rules ~/.codex/config.toml',
  };
}
