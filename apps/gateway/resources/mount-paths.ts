import { posix } from 'node:path';
import { Refusal, type SessionResource } from '#protocol';

const WORKSPACE = '/workspace';
const UPLOADS = '/mnt/session/uploads';

const FOLDERS = {
  file: { start: UPLOADS, allowed: [UPLOADS, WORKSPACE, '/mnt/data', '/data'] },
  github_repository: { start: WORKSPACE, allowed: [WORKSPACE] },
};

const isInside = (path: string, folder: string): boolean => path.startsWith(`${folder}/`);

/** The absolute path, once it is known to hide nothing of the system's and to be clear of the other resources. */
export function checkMountPath(
  type: keyof typeof FOLDERS,
  written: string,
  others: readonly SessionResource[],
  field: string,
): string {
  const refusal = (problem: string) => new Refusal('invalid_request', `${field}: ${problem}`);
  const names = written.split('/');
  if (/\p{Cc}/u.test(written) || names.includes('..')) throw refusal('must hold no ".." and no control character.');
  if (names.some((name) => Buffer.byteLength(name) > 255)) throw refusal('has a name of more than 255 bytes.');

  const { start, allowed } = FOLDERS[type];
  const path = posix.resolve(start, written);
  if (!allowed.some((folder) => isInside(path, folder)) && !(type === 'github_repository' && path === WORKSPACE))
    throw refusal(`is ${path}, and must be inside ${allowed.join(' or ')}.`);
  if (type === 'file' && written.endsWith('/')) throw refusal("ends in a slash. Add the file's name.");

  for (const { mount_path: taken } of others) {
    if (taken !== null && (taken === path || isInside(taken, path) || isInside(path, taken)))
      throw refusal(`is ${path}, which overlaps another resource at ${taken}. Give each a place of its own.`);
  }
  return path;
}

export function repositoryName(url: string): string {
  const name = posix.basename(new URL(url).pathname.replace(/\/?\.git$/, ''));
  return /^\.*$/.test(name) ? 'repository' : name;
}
