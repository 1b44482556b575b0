// How an MCP server is started in a session's sandbox.
import { McpError, type StdioProgram } from '#mcp';
import { FRESH_SHELL, judge, quote, type Policies } from '#policy';
import type { StdioMcpServer } from '#protocol';
import { bashScript, WORKSPACE, type Outcome, type Sandbox } from '#sandbox';
import type { Variables } from '../network/variables.ts';

const LOST = "was stopped with its sandbox, or the session's runner is away";

/**
 * Judges the server's command line as a `bash` call. An ask rule does not hold it up, since the agent's author chose the
 * command, and each of its tools has a permission of its own. But nobody is asked, so what a deny rule might match is refused.
 */
export function refusalToStart(
  { command, args, env }: StdioMcpServer,
  policies: Policies,
  agentId: string,
): string | null {
  const assignments = Object.entries(env).map(([name, value]) => `${name}=${quote(value)}`);
  // The quotes keep a command with "=" in it from being read as an assignment.
  const program = command.includes('=') ? `''${quote(command)}` : quote(command);
  const input = { command: [...assignments, program, ...args.map(quote)].join(' ') };
  const call = { tool: 'bash', input, agentId, shell: FRESH_SHELL };
  const { decision, decisive, parts } = judge(call, policies, { permission: 'always_allow', grants: [] });
  if (decision === 'deny') {
    const by = decisive.rule === null ? 'the policy' : `the policy's rule ${JSON.stringify(decisive.rule)}`;
    return `${by} denies ${JSON.stringify(decisive.text)}`;
  }
  const unreadable = parts.find(({ source }) => source === 'unreadable');
  const hasDenyRule = policies.ruleSets.some(({ rules }) => rules.some((rule) => rule.decision === 'deny'));
  return unreadable && hasDenyRule
    ? `the policy has deny rules, and cannot tell what ${JSON.stringify(unreadable.text)} runs. Name the program and its arguments plainly`
    : null;
}

/** The session's variables and the server's own. The agent's shell has no say in them. */
export function environmentOf({ env }: StdioMcpServer, session: Variables): Variables {
  const valueOf = (reference: string, name: string): string => {
    if (Object.hasOwn(session, name)) return session[name] ?? '';
    const problem = `cannot be started: its env has ${reference}, and none of the session's vaults has that variable`;
    throw new McpError(problem, { unsent: true, unauthorised: true });
  };
  const own = Object.entries(env).map(([name, value]) => [name, value.replaceAll(/\$\{(\w+)\}/g, valueOf)] as const);
  return { ...session, ...Object.fromEntries(own) };
}

function describeEnd(outcome: Outcome): string {
  if (outcome.kind === 'not_started') return LOST;
  const reached = outcome.reached ? `. ${outcome.reached}` : '';
  if (outcome.kind === 'exited') return `exited with the code ${outcome.code}${reached}`;
  return reached ? `was stopped${reached}` : LOST;
}

/** The process ends with this worker's link, or when another worker takes the session. Whoever needs it next starts it again. */
export function programOf(
  { command, args }: StdioMcpServer,
  env: Variables,
  sandbox: Sandbox,
  onError: (error: unknown) => void,
): StdioProgram {
  // Through bash, so that a program which is missing is reported on stderr like any other failure.
  const argv = bashScript('exec -- "$@"', command, ...args);
  return (streams) =>
    sandbox
      .run({ ...streams, argv, env, cwd: WORKSPACE, readOnly: false, timeoutMs: Infinity, expendable: true })
      .then(describeEnd, (error: unknown) => {
        onError(error);
        return LOST;
      });
}
