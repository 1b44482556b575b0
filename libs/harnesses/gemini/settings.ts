import { HOME } from '#sandbox';
import type { ProgramLaunch } from '../base/program.ts';
import { MCP_SERVER, LONG_TIMEOUT_MS, TOKEN_VARIABLE, type ConversationOptions } from '../base/protocol.ts';

const FOLDER = `${HOME}/.gemini`;

/** These tools reach the web, start other agents, or change which calls Gemini CLI asks about. */
const DENIED_TOOLS =
  'google_web_search web_fetch invoke_agent enter_plan_mode exit_plan_mode activate_skill update_topic ask_user save_memory';

const rule = (fields: Record<string, unknown>): string =>
  ['[[rule]]', ...Object.entries(fields).map(([name, value]) => `${name} = ${JSON.stringify(value)}`), ''].join('\n');

/** @param builtInTools The decision for Gemini CLI's own tools. */
export function geminiLaunch(
  { url, token, model, untrusted }: ConversationOptions,
  builtInTools: 'ask_user' | 'deny',
): ProgramLaunch {
  const server = {
    httpUrl: `${url}/mcp`,
    headers: { Authorization: `Bearer \${${TOKEN_VARIABLE}}` },
    timeout: LONG_TIMEOUT_MS,
  };
  const settings = {
    security: { auth: { selectedType: 'gemini-api-key' }, disableYoloMode: true },
    privacy: { usageStatisticsEnabled: false },
    telemetry: { enabled: false },
    general: { enableAutoUpdate: false, enableAutoUpdateNotification: false },
    advanced: { ignoreLocalEnv: true },
    hooksConfig: { enabled: false },
    tools: { shell: { enableInteractiveShell: false } },
    mcpServers: { [MCP_SERVER]: server },
  };
  const policy = [
    rule({ toolName: '*', decision: builtInTools, priority: 900 }),
    // Without a pattern, Gemini CLI runs the commands that it considers harmless without asking.
    rule({ toolName: 'run_shell_command', argsPattern: 'command', decision: builtInTools, priority: 910 }),
    rule({ toolName: DENIED_TOOLS.split(' '), decision: 'deny', priority: 920 }),
    rule({ mcpName: MCP_SERVER, toolName: '*', decision: 'allow', priority: 930 }),
  ];
  return {
    args: [
      `--model=${model.id}`,
      '--approval-mode=default',
      `--admin-policy=${FOLDER}/paddock.toml`,
      '--extensions=none',
      `--allowed-mcp-server-names=${MCP_SERVER}`,
    ],
    env: {
      GOOGLE_GEMINI_BASE_URL: url,
      GEMINI_API_KEY: token,
      GEMINI_API_HEADERS_TIMEOUT_MS: String(LONG_TIMEOUT_MS),
      GEMINI_CLI_NO_RELAUNCH: 'true',
      PADDOCK_SETTINGS: JSON.stringify(settings),
      PADDOCK_POLICY: policy.join('\n'),
    },
    // Gemini CLI loads MCP servers only in a trusted workspace, but there it also runs whatever .gemini configures.
    // Marking the workspace as untrusted is the only way to keep it from loading GEMINI.md.
    setUp: `export GEMINI_CLI_TRUST_WORKSPACE=${untrusted ? 'false' : '$([ -e .gemini ] && echo false || echo true)'}
mkdir -p ${FOLDER}; cd ${FOLDER}; rm -rf settings.json paddock.toml policies .env
printf %s "$PADDOCK_SETTINGS" >settings.json; printf %s "$PADDOCK_POLICY" >paddock.toml
unset PADDOCK_SETTINGS PADDOCK_POLICY; cd "$OLDPWD"`,
  };
}
