import { posix } from 'node:path';
import { WRITABLE } from './folders.ts';
import { CAPTURES, OUTPUTS, OWN_FOLDER } from '../base/sandbox.ts';

export const BESIDE_USR = ['/bin', '/sbin', '/lib', '/lib32', '/lib64', '/libx32'];
const CLOSED = ['/usr', ...BESIDE_USR, '/etc', '/opt', '/proc', '/dev', '/sys', OWN_FOLDER, CAPTURES, OUTPUTS];
const MAX_PATH_BYTES = 1024;
const MAX_NAME_BYTES = 255;

export const isWithin = (path: string, folder: string): boolean => `${path}/`.startsWith(`${folder}/`);
export const overlap = (a: string, b: string): boolean => isWithin(a, b) || isWithin(b, a);

export function spellingProblem(path: string): string | undefined {
  if (!path.startsWith('/') || path.endsWith('/') || posix.normalize(path) !== path || /\p{Cc}/u.test(path)) {
    return 'must be an absolute path with no ".", "..", empty part or control character';
  }
  const tooLong =
    Buffer.byteLength(path) > MAX_PATH_BYTES ||
    path.split('/').some((name) => Buffer.byteLength(name) > MAX_NAME_BYTES);
  return tooLong ? `may have ${MAX_PATH_BYTES} bytes, and each name in it ${MAX_NAME_BYTES}` : undefined;
}

/** Why nothing can be placed at a path, as the rest of a sentence that begins with the path. */
export function placementProblem(path: string): string | undefined {
  const covered = [...Object.values(WRITABLE), CAPTURES].find((folder) => isWithin(folder, path));
  const closed = CLOSED.find((folder) => isWithin(path, folder));
  return (
    spellingProblem(path) ??
    (covered && `would cover ${covered}; choose a path inside /workspace or /mnt/session/uploads`) ??
    (closed && `cannot be in ${closed}; choose a path inside /workspace or /mnt/session/uploads`)
  );
}

/** Which of the session's writable folders a path lies beneath, and the rest of the path. */
export function withinWritable(path: string): { name: string; rest: string } | undefined {
  const found = Object.entries(WRITABLE).findLast(([, folder]) => path.startsWith(`${folder}/`));
  return found && { name: found[0], rest: path.slice(found[1].length) };
}
