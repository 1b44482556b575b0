import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { chmodSync, mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll } from '@jest/globals';
import {
  bashScript,
  collect,
  Sandboxes,
  type Command,
  type Sandbox,
  type SandboxesOptions,
  type SandboxOwner,
} from '../index.ts';

/** A scratch folder and sandboxes in it, which all go when the test file ends. */
export function useSandboxes() {
  const scratch = mkdtempSync(join(tmpdir(), 'paddock-sandbox-'));
  chmodSync(scratch, 0o755);
  const opened: Sandboxes[] = [];
  afterAll(async () => {
    await Promise.all(opened.map((each) => each.close()));
    execFileSync('sh', ['-c', 'chmod -R u+rwx "$0"; rm -rf "$0"', scratch]);
  });
  const open = async (options: Partial<SandboxesOptions> = {}) => {
    const dataDirectory = options.dataDirectory ?? join(scratch, randomUUID());
    const sandboxes = await Sandboxes.open({ idleMs: 60_000, ...options, dataDirectory });
    opened.push(sandboxes);
    return { sandboxes, dataDirectory };
  };
  return { scratch, open };
}

export const owner = (tenantNumber = 1): SandboxOwner => ({
  tenantId: `t${tenantNumber}`,
  sessionId: randomUUID(),
  tenantNumber,
});

export const folderOf = (data: string, { tenantId, sessionId }: SandboxOwner): string =>
  join(data, 'sandboxes', tenantId, sessionId);

export async function sh(sandbox: Sandbox, script: string, options: Partial<Command> = {}) {
  const ran = await collect(sandbox, { argv: bashScript(script), readOnly: false, timeoutMs: 30_000, ...options }, 1e6);
  return { ...ran, text: ran.stdout.toString() + ran.stderr };
}
