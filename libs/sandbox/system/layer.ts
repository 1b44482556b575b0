import { mkdir, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { onHost } from '../base/host-command.ts';
import { isRoot, SYSTEM_HOST_ID } from '../files/ids.ts';

/** The layers that a sandbox sees at `path`, uppermost first. */
export interface Tree {
  path: string;
  layers: string[];
}

/** What lies beneath a session's own changes. */
export interface System {
  /** Changes that were made over one system are never laid over another. */
  name: string;
  /** The first is at `/`. */
  trees: Tree[];
  /** They override SANDBOX_VARIABLES. */
  variables?: Record<string, string>;
}

/** Text gets a newline at its end. */
export async function writeFiles(layer: string, files: Record<string, string | Buffer>): Promise<void> {
  for (const [path, content] of Object.entries(files)) {
    await mkdir(dirname(join(layer, path)), { recursive: true });
    await writeFile(join(layer, path), typeof content === 'string' ? `${content}\n` : content);
  }
}

/** Makes a layer one that root in any sandbox can read and lay changes over, whatever the runner's umask was. */
export async function shareLayer(layer: string): Promise<void> {
  const owner = isRoot() ? `; chown -hR ${SYSTEM_HOST_ID}:${SYSTEM_HOST_ID} "$1"` : '';
  await onHost(`chmod -R u+w,a+rX "$1"${owner}`, [layer]);
}
