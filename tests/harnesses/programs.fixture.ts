import type { ProviderType } from '#protocol';
import { bash, calls, toolset, type Reply, type SeenRequest, type Stack } from '#testing';

/** How a model calls each harness's tools. */
export interface HarnessCase {
  harness: string;
  provider: ProviderType;
  shell(command: string): Reply;
  read(path: string): Reply;
  write(path: string, line: string): Reply;
  paddock(tool: string, input: object): Reply;
}

export const HARNESS_CASES: HarnessCase[] = [
  {
    harness: 'native',
    provider: 'anthropic',
    shell: bash,
    read: (file_path) => calls('read', { file_path }),
    write: (file_path, line) => calls('write', { file_path, content: `${line}\n` }),
    paddock: calls,
  },
  {
    harness: 'codex',
    provider: 'openai',
    shell: (cmd) => calls('exec_command', { cmd, yield_time_ms: 30_000 }),
    read: (path) => calls('exec_command', { cmd: `cat ${path}`, yield_time_ms: 30_000 }),
    write: (path, line) =>
      calls('exec_command', {
        cmd: `apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: ${path}\n+${line}\n*** End Patch\nEOF`,
      }),
    paddock: (tool, input) => calls(`mcp__paddock/${tool}`, input),
  },
  {
    harness: 'claude-code',
    provider: 'anthropic',
    shell: (command) => calls('Bash', { command }),
    read: (file_path) => calls('Read', { file_path }),
    write: (file_path, line) => calls('Write', { file_path, content: `${line}\n` }),
    paddock: (tool, input) => calls(`mcp__paddock__${tool}`, input),
  },
  {
    harness: 'gemini',
    provider: 'google',
    shell: (command) => calls('run_shell_command', { command }),
    read: (file_path) => calls('read_file', { file_path }),
    write: (file_path, line) => calls('write_file', { file_path, content: `${line}\n` }),
    paddock: (tool, input) => calls(`mcp_paddock_${tool}`, input),
  },
];

export function realPrograms(): string {
  const folder = process.env.PADDOCK_TEST_HARNESSES;
  if (!folder) throw new Error('Run these tests with `npm run test:harnesses`, which installs the agent programs.');
  return folder;
}

const POLICY = {
  rules: [
    { name: 'ask-first', decision: 'ask', command: 'touch' },
    { name: 'no-listing', decision: 'deny', command: 'ls', reason: 'Listings are off.' },
    { name: 'no-secrets', decision: 'deny', tool: ['write', 'edit'], path: 'secrets/**' },
  ],
};

export async function tenantFor(
  stack: Stack,
  { harness, provider }: Pick<HarnessCase, 'harness' | 'provider'>,
  fields: object = {},
) {
  stack.model.portable = harness === 'native';
  const tenant = await stack.tenant({ provider, policy: POLICY });
  const paddock = { harness, tools: ['memory'] };
  const agent = await tenant.agent({ system: 'Answer as Captain Quill.', tools: toolset(), paddock, ...fields });
  return { tenant, agent, start: (text: string, more?: object) => tenant.start(text, { agent, ...more }) };
}

/** All the text of a request, wherever its harness has put it. */
export const textIn = (request: SeenRequest | undefined): string => JSON.stringify(request?.body);
