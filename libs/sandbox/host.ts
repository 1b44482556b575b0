import { existsSync, lstatSync, readdirSync, readlinkSync, realpathSync, statSync } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { isRoot, makeFolder } from './folders.ts';
import { requireProgram } from './programs.ts';

/** What sandboxes take from this machine, looked up once. */
export interface Host {
  bwrap: string;
  nsenter: string;
  /** Holds a folder for each tenant. */
  root: string;
  /** A folder above `root` that a tenant's uid cannot enter. */
  barrier: string | undefined;
  /** bubblewrap's options for /usr, and for /bin, /lib and their like. */
  system: string[];
  /** bubblewrap's options that bring in the harmless parts of /etc and cover the private parts of /usr. */
  configuration: string[];
}

const BESIDE_USR = ['/bin', '/sbin', '/lib', '/lib32', '/lib64', '/libx32'];
const SHARED_ETC = /^(alternatives|ld\.so\.cache|os-release|protocols|services|fonts|java-.*)$/;
const CERTIFICATES = ['/etc/ssl/certs', '/etc/ssl/openssl.cnf'];

/** These can hold the host's npmrc and its tokens. */
const PRIVATE_USR = ['/usr/etc', '/usr/local/etc'];

function barrierAbove(path: string): string | undefined {
  if ((statSync(path).mode & 0o001) === 0) return path;
  return path === '/' ? undefined : barrierAbove(dirname(path));
}

export async function prepareHost(dataDirectory: string): Promise<Host> {
  await mkdir(dataDirectory, { recursive: true, mode: isRoot() ? 0o711 : 0o700 });
  const data = realpathSync(dataDirectory);
  const root = join(data, 'sandboxes');
  await makeFolder(root, isRoot() ? 0o711 : 0o700);

  const systemFolders = ['/usr', ...BESIDE_USR].filter((path) => existsSync(path));
  const barrier = isRoot() ? barrierAbove(data) : undefined;
  const dataIsInSight = systemFolders.some((folder) => data.startsWith(`${folder}/`));
  const covered = [...(dataIsInSight ? [barrier ?? data] : []), ...PRIVATE_USR.filter((path) => existsSync(path))];
  const shared = readdirSync('/etc').flatMap((name) => (SHARED_ETC.test(name) ? `/etc/${name}` : []));
  return {
    bwrap: realpathSync(requireProgram('bwrap')),
    nsenter: requireProgram('nsenter'),
    root,
    barrier,
    system: systemFolders.flatMap((path) =>
      lstatSync(path).isSymbolicLink() ? ['--symlink', readlinkSync(path), path] : ['--ro-bind', path, path],
    ),
    configuration: [
      ...[...shared, ...CERTIFICATES].flatMap((path) => ['--ro-bind-try', path, path]),
      ...covered.flatMap((path) => ['--tmpfs', realpathSync(path)]),
    ],
  };
}
