import { HOME } from '#sandbox';
import { MCP_SERVER, NO_HURRY_MS, TOKEN_VARIABLE, type Opening } from './harness.ts';
import type { Launch } from './program.ts';

const FOLDER = `${HOME}/.gemini`;

/** These reach the web, start other agents or change what it asks about. */
const LEFT_OUT =
  'google_web_search web_fetch invoke_agent enter_plan_mode exit_plan_mode activate_skill update_topic ask_user save_memory';

const rule = (fields: Record<string, unknown>): string =>
  ['[[rule]]', ...Object.entries(fields).map(([name, value]) => `${name} = ${JSON.stringify(value)}`), ''].join('\n');

/** @param own What becomes of its own tools. */
export function geminiLaunch({ url, token, model, untrusted }: Opening, own: 'ask_user' | 'deny'): Launch {
  const server = {
    httpUrl: `${url}/mcp`,
    headers: { Authorization: `Bearer \${${TOKEN_VARIABLE}}` },
    timeout: NO_HURRY_MS,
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
    rule({ toolName: '*', decision: own, priority: 900 }),
    // Without a pattern, it lets through the commands that it takes to be harmless.
    rule({ toolName: 'run_shell_command', argsPattern: 'command', decision: own, priority: 910 }),
    rule({ toolName: LEFT_OUT.split(' '), decision: 'deny', priority: 920 }),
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
      GEMINI_API_HEADERS_TIMEOUT_MS: String(NO_HURRY_MS),
      GEMINI_CLI_NO_RELAUNCH: 'true',
      PADDOCK_SETTINGS: JSON.stringify(settings),
      PADDOCK_POLICY: policy.join('\n'),
    },
    // It loads MCP servers only in a workspace that it trusts, and there it also runs what .gemini tells it to.
    // Nothing but distrust of the workspace keeps it from loading GEMINI.md.
    setUp: `export GEMINI_CLI_TRUST_WORKSPACE=${untrusted ? 'false' : '$([ -e .gemini ] && echo false || echo true)'}
mkdir -p ${FOLDER}; cd ${FOLDER}; rm -rf settings.json paddock.toml policies .env
printf %s "$PADDOCK_SETTINGS" >settings.json; printf %s "$PADDOCK_POLICY" >paddock.toml
unset PADDOCK_SETTINGS PADDOCK_POLICY; cd "$OLDPWD"`,
  };
}
