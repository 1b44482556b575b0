import { randomUUID } from 'node:crypto';
import fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, beforeEach, expect } from '@jest/globals';
import { FRESH_SHELL } from '#policy';
import { ToolSwitch, type SeenFile } from '#protocol';
import { bashScript, type Sandbox, type Sandboxes, type SandboxOwner } from '#sandbox';
import { openSandboxes } from '#testing';
import { toolsFor, type ToolSelection, type Tool, type ToolContext, type ToolServices } from './index.ts';

export const LIMITS = {
  resultChars: 1000,
  captureBytes: 100_000,
  commandSeconds: 30,
  maxCommandSeconds: 40,
};

export const TOOLS = toolsFor({ agent: { paddock: { tools: ToolSwitch.options } } } as ToolSelection);
export const tool = (name: string) => TOOLS.find((each) => each.name === name) as Required<Tool>;

export const refusal = (text: string) => ({ isError: true, text: expect.stringContaining(text) });

/** Calls tools as the loop does, and carries from one call to the next what the log would. */
function sessionIn(open: () => Sandbox) {
  const session = {
    shell: FRESH_SHELL,
    files: { seen: [] as SeenFile[], shared: false },
    get sandbox() {
      return open();
    },
    call: async (name: string, input: Record<string, unknown>, context: Partial<ToolContext> = {}) => {
      const result = await tool(name).run(tool(name).normalize(input), {
        sandbox: session.sandbox,
        callId: randomUUID(),
        readOnly: false,
        shell: session.shell,
        files: session.files,
        signal: new AbortController().signal,
        onOutput() {},
        limits: LIMITS,
        maxJobMs: 60_000,
        ...context,
      } as ToolServices);
      session.shell = result.shell ?? session.shell;
      if (result.fileSeen) session.files.seen.unshift(result.fileSeen);
      const text = result.parts[0]?.type === 'text' ? result.parts[0].text : '';
      expect(text.length).toBeLessThanOrEqual((context.limits ?? LIMITS).resultChars);
      expect(text.isWellFormed() && !text.includes('\0')).toBe(true);
      return { ...result, text };
    },
    bash: (command: string, context?: Partial<ToolContext>) => session.call('bash', { command }, context),
    output: async (command: string) => (await session.bash(command)).text,
    put: (name: string, stdin: Buffer) =>
      session.sandbox.run({
        argv: bashScript('cd /workspace; mkdir -p "$(dirname "$1")"; cat >"$1"', name),
        stdin,
        readOnly: false,
        timeoutMs: 30_000,
      }),
    bytesOf: async (name: string) => Buffer.from(await session.output(`base64 ${name}`), 'base64'),
  };
  return session;
}

/** A session with a real sandbox, which is new in each test. Its `child()` has another, with the same workspace. */
export function useSession() {
  const dataDirectory = fs.mkdtempSync(join(tmpdir(), 'paddock-tools-'));
  let sandboxes: Sandboxes;
  let owners: [SandboxOwner, ...SandboxOwner[]];
  const session = sessionIn(() => sandboxes.get(owners[0]));

  beforeAll(async () => (sandboxes = await openSandboxes({ dataDirectory })));
  beforeEach(() => {
    owners = [{ tenantId: 't', sessionId: randomUUID(), tenantNumber: 1 }];
    Object.assign(session, { shell: FRESH_SHELL, files: { seen: [], shared: false } });
  });
  afterEach(async () => {
    for (const owner of owners.toReversed()) await sandboxes.purge(owner);
  });
  afterAll(async () => {
    await sandboxes.close();
    fs.rmSync(dataDirectory, { recursive: true });
  });

  const child = () => {
    const owner = { ...owners[0], sessionId: randomUUID(), workspaceOf: owners[0].sessionId };
    owners.push(owner);
    return Object.assign(
      sessionIn(() => sandboxes.get(owner)),
      { files: { seen: [], shared: true } },
    );
  };
  return Object.assign(session, { child });
}
