// Each tenant has its own unpacked images. A session that uses one has a hard link to its VARIABLES file, so the file's
// link count says whether the image is still needed. Linking and sweeping are synchronous, so they never interleave.
import fs from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { isSettableVariable } from '#protocol';
import { onHost } from '../base/host-command.ts';
import { pathAround, TOOLBOX } from '../base/sandbox.ts';
import { IMAGE_VARIABLES, type SessionFolders } from '../files/folders.ts';
import type { System } from './layer.ts';

const MAX_CONFIG_BYTES = 1024 * 1024;
const ARCHITECTURE = process.arch === 'x64' ? 'amd64' : process.arch;

const ImageConfig = z.object({
  os: z.string().max(30),
  architecture: z.string().max(30),
  config: z.object({ Env: z.array(z.string()).nullish() }).nullish(),
});

const nameOf = (digest: string): string => digest.replace(':', '-');
const folderOf = (folders: SessionFolders, digest: string): string => join(folders.images, nameOf(digest));
const entryAt = (path: string) => fs.lstatSync(path, { throwIfNoEntry: false });

/** The image's ENV, less what would take a sandbox's home or its proxy away. */
function variablesIn(entries: string[]): Record<string, string> {
  const pairs = entries.flatMap((entry) => {
    const [name = '', value] = entry.split(/=(.*)/s);
    const isKept = value !== undefined && !value.includes('\0') && name !== 'HOME' && isSettableVariable(name);
    return isKept ? [[name, value] as const] : [];
  });
  const { PATH, ...others } = Object.fromEntries(pairs);
  return { SHELL: `${TOOLBOX}/bin/bash`, ...others, ...(PATH && { PATH: pathAround(PATH) }) };
}

function configAt(path: string): z.infer<typeof ImageConfig> | undefined {
  const stats = entryAt(path);
  if (!stats?.isFile() || stats.size > MAX_CONFIG_BYTES) return undefined;
  try {
    return ImageConfig.parse(JSON.parse(fs.readFileSync(path, 'utf8')));
  } catch {
    return undefined;
  }
}

/** Keeps the image for as long as the session's workspace. Returns false if the tenant has no such image here. */
export function holdImage(folders: SessionFolders, digest: string): boolean {
  const file = join(folderOf(folders, digest), IMAGE_VARIABLES);
  const link = join((folders.lender ?? folders).path, nameOf(digest));
  if (!fs.existsSync(file)) return false;
  fs.rmSync(link, { force: true });
  fs.linkSync(file, link);
  return true;
}

/**
 * Moves what `puller` has unpacked into the tenant's cache, and holds it for the session. Resolves to why it could not.
 * Nothing may be running in `puller`, so that what is checked here stays as it is.
 */
export async function adoptImage(
  folders: SessionFolders,
  puller: SessionFolders,
  digest: string,
): Promise<string | undefined> {
  const [pulled, draft] = [puller.writable('workspace'), join(puller.path, 'image')];
  const image = configAt(join(pulled, 'config.json'));
  if (!image || !entryAt(join(pulled, 'rootfs'))?.isDirectory()) return 'It is not a container image.';
  if (image.os !== 'linux' || image.architecture !== ARCHITECTURE)
    return `It is made for ${image.os}/${image.architecture}, and the runner is linux/${ARCHITECTURE}.`;
  fs.mkdirSync(draft);
  fs.renameSync(join(pulled, 'rootfs'), join(draft, 'rootfs'));
  fs.writeFileSync(join(draft, IMAGE_VARIABLES), JSON.stringify(variablesIn(image.config?.Env ?? [])));
  // A power cut must not leave empty files in the cache.
  await onHost('sync -f "$1"', [draft]);
  // Another session may have been quicker.
  if (holdImage(folders, digest)) return undefined;
  fs.mkdirSync(folders.images, { recursive: true, mode: 0o700 });
  fs.renameSync(draft, folderOf(folders, digest));
  holdImage(folders, digest);
  return undefined;
}

/** Undefined if the tenant has no such image here. */
export function imageSystem(folders: SessionFolders, digest: string | null): System | undefined {
  if (digest === null) return undefined;
  const folder = folderOf(folders, digest);
  if (!fs.existsSync(join(folder, IMAGE_VARIABLES))) return undefined;
  const variables = JSON.parse(fs.readFileSync(join(folder, IMAGE_VARIABLES), 'utf8')) as Record<string, string>;
  return { name: nameOf(digest), trees: [{ path: '/', layers: [join(folder, 'rootfs')] }], variables };
}
