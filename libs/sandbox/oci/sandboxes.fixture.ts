import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { afterAll } from '@jest/globals';
import { openSandboxes, scratchDirectory } from '#testing';
import type { Sandboxes, SandboxesOptions, SandboxOwner } from '../index.ts';

export { newOwner as owner, sh } from '#testing';

/** A scratch folder, and sandboxes in it that are closed when the test file ends. */
export function useSandboxes() {
  const scratch = scratchDirectory();
  const opened: Sandboxes[] = [];
  afterAll(() => Promise.all(opened.map((each) => each.close())));
  const open = async (options: Partial<SandboxesOptions> = {}) => {
    const dataDirectory = options.dataDirectory ?? join(scratch, randomUUID());
    const sandboxes = await openSandboxes({ ...options, dataDirectory });
    opened.push(sandboxes);
    return { sandboxes, dataDirectory };
  };
  return { scratch, open };
}

export const folderOf = (data: string, { tenantId, sessionId }: SandboxOwner): string =>
  join(data, 'sandboxes', tenantId, sessionId);
