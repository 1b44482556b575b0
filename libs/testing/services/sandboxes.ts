import { randomUUID } from 'node:crypto';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { SandboxRuntime } from '#protocol';
import {
  bashScript,
  collect,
  Sandboxes,
  type Command,
  type Sandbox,
  type SandboxesOptions,
  type SandboxOwner,
} from '#sandbox';
import { scratchDirectory } from './scratch.ts';

/** The runtime that this test run uses. */
export const TEST_RUNTIME = SandboxRuntime.default('namespaces').parse(process.env.PADDOCK_TEST_RUNTIME);

/** The runners of all test runs share one cache, which takes seconds to fill. */
export const sandboxCache = (): string => join(homedir(), '.cache/paddock-tests');

export const sandboxSettings = (): Record<string, string> => ({
  PADDOCK_CACHE_DIR: sandboxCache(),
  PADDOCK_SANDBOX_RUNTIME: TEST_RUNTIME,
});

export const openSandboxes = (options: Partial<SandboxesOptions> = {}): Promise<Sandboxes> =>
  Sandboxes.open({
    idleMs: 60_000,
    cacheDirectory: sandboxCache(),
    runtime: TEST_RUNTIME,
    ...options,
    dataDirectory: options.dataDirectory ?? scratchDirectory(),
  });

export const newOwner = (tenantNumber = 1): SandboxOwner => ({
  tenantId: `t${tenantNumber}`,
  sessionId: randomUUID(),
  tenantNumber,
});

export async function sh(sandbox: Sandbox, script: string, options: Partial<Command> = {}) {
  const ran = await collect(sandbox, { argv: bashScript(script), readOnly: false, timeoutMs: 30_000, ...options }, 1e6);
  return { ...ran, text: ran.stdout.toString() + ran.stderr };
}
