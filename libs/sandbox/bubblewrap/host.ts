import { existsSync, lstatSync, readdirSync, readFileSync, readlinkSync, realpathSync, statSync } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { rootCertificates } from 'node:tls';
import { SetupError } from '#settings';
import { isRoot, makeFolder, WRITABLE } from './folders.ts';
import { BESIDE_USR, isWithin, overlap, spellingProblem } from './paths.ts';
import { requireProgram } from './programs.ts';
import { CAPTURES, type Mount } from '../base/sandbox.ts';
import { seccompFilter, type Architecture } from './seccomp.ts';

export interface HostOptions {
  dataDirectory: string;
  /** A folder whose system commands see in place of this machine's. */
  rootfs?: string;
  mounts?: readonly Mount[];
}

/** What sandboxes take from this machine, looked up once. */
export interface Host {
  architecture: Architecture;
  bwrap: string;
  nsenter: string;
  perl: string;
  /** Holds a folder for each tenant. */
  root: string;
  /** A folder that a tenant's uid cannot enter, above something that it must mount. */
  barrier: string | undefined;
  /** Whether a tenant's folder, or the source of an import, lies behind a barrier. */
  isBarred(source: string): boolean;
  /** bubblewrap's options for the holder's /usr, /bin, /lib and their like, with the private parts covered. */
  holderSystem: string[];
  /** The same for a command, which mounts from what the holder sees. */
  commandSystem: string[];
  /** What the holder mounts for its commands' sake: the harmless parts of /etc, and the operator's toolchain. */
  imports: Mount[];
  /** Where the operator's mounts are. */
  mounted: string[];
  caPem: string;
  seccomp: Buffer;
}

const SHARED_ETC = /^(alternatives|ld\.so\.cache|os-release|protocols|services|fonts|java-.*)$/;
const CERTIFICATES = ['/etc/ssl/certs', '/etc/ssl/openssl.cnf'];
const BUNDLES = ['/etc/ssl/certs/ca-certificates.crt', '/etc/pki/tls/certs/ca-bundle.crt'];

/** These can hold the host's npmrc and its tokens. */
const PRIVATE_USR = ['/usr/etc', '/usr/local/etc'];
const ROOTFS = '/rootfs';

function barrierAbove(path: string): string | undefined {
  const found = statSync(path);
  if (found.isDirectory() && (found.mode & 0o001) === 0) return path;
  return path === '/' ? undefined : barrierAbove(dirname(path));
}

/** @param seenAt Where bubblewrap will find `root`. */
function systemOptions(root: string, folders: string[], seenAt: string): string[] {
  return folders.flatMap((path) => {
    const found = lstatSync(join(root, path), { throwIfNoEntry: false });
    if (!found) return [];
    return found.isSymbolicLink()
      ? ['--symlink', readlinkSync(join(root, path)), path]
      : ['--ro-bind', join(seenAt, path), path];
  });
}

function sharedEtc(root: string): Mount[] {
  const names = existsSync(join(root, 'etc')) ? readdirSync(join(root, 'etc')) : [];
  return [...names.filter((name) => SHARED_ETC.test(name)).map((name) => `/etc/${name}`), ...CERTIFICATES]
    .map((path) => ({ source: join(root, path), path }))
    .filter(({ source }) => existsSync(source));
}

function checkToolchain(data: string, rootfs: string | undefined, mounts: readonly Mount[]): void {
  for (const source of [...(rootfs === undefined ? [] : [rootfs]), ...mounts.map((mount) => mount.source)]) {
    if (!existsSync(source)) throw new SetupError(`Sandboxes are to see ${source}, which does not exist.`);
    const real = realpathSync(source);
    if (real === '/' || isWithin(data, real) || overlap(real, join(data, 'sandboxes'))) {
      throw new SetupError(`Sandboxes may not see ${source}, because tenants' data in ${data} would show.`);
    }
  }
  for (const { source, path } of mounts) {
    const own = [...Object.values(WRITABLE), CAPTURES, '/proc', '/dev', '/etc/paddock'].find((folder) =>
      overlap(folder, path),
    );
    const problem = spellingProblem(path) ?? (own && `overlaps the sandbox's own ${own}`);
    if (problem) throw new SetupError(`${source} cannot be mounted at ${path}, which ${problem}.`);
  }
}

export async function prepareHost({ dataDirectory, rootfs, mounts = [] }: HostOptions): Promise<Host> {
  await mkdir(dataDirectory, { recursive: true, mode: isRoot() ? 0o711 : 0o700 });
  const data = realpathSync(dataDirectory);
  checkToolchain(data, rootfs, mounts);
  const root = join(data, 'sandboxes');
  await makeFolder(root, isRoot() ? 0o711 : 0o700);

  const folders = ['/usr', ...BESIDE_USR];
  const system = systemOptions('/', folders, '/');
  const dataIsInSight = folders.some((folder) => data.startsWith(`${folder}/`));
  const covered = [
    ...(dataIsInSight ? [(isRoot() && barrierAbove(data)) || data] : []),
    ...PRIVATE_USR.filter((path) => existsSync(path)),
  ];
  // A command's /etc is read-only by the time that it could mount anything there.
  const staged = mounts.map((mount, index) => ({
    ...mount,
    at: mount.path.startsWith('/etc/') ? mount.path : `/mounts/${index}`,
  }));
  const imports = [
    ...sharedEtc(rootfs ?? '/'),
    ...(rootfs === undefined ? [] : [{ source: rootfs, path: ROOTFS }]),
    ...staged.map(({ source, at }) => ({ source, path: at })),
  ].map(({ source, path }) => ({ source: realpathSync(source), path }));
  const bundle = BUNDLES.map((path) => join(rootfs ?? '/', path)).find((path) => existsSync(path));
  const barred = isRoot() ? [root, ...imports.map(({ source }) => source)].filter(barrierAbove) : [];
  const architecture = process.arch as Architecture;
  return {
    architecture,
    bwrap: realpathSync(requireProgram('bwrap')),
    nsenter: requireProgram('nsenter'),
    perl: realpathSync(requireProgram('perl')),
    root,
    barrier: barred.map(barrierAbove)[0],
    isBarred: (source) => barred.some((folder) => isWithin(source, folder)),
    holderSystem: [
      ...system,
      ...covered.flatMap((path) => ['--tmpfs', realpathSync(path), '--remount-ro', realpathSync(path)]),
    ],
    commandSystem: [
      ...(rootfs === undefined ? system : systemOptions(rootfs, [...folders, '/opt'], ROOTFS)),
      ...['--ro-bind', '/etc', '/etc'],
      ...staged.flatMap(({ at, path }) => (at === path ? [] : ['--ro-bind', at, path])),
    ],
    imports,
    mounted: mounts.map(({ path }) => path),
    seccomp: seccompFilter(architecture),
    caPem: bundle === undefined ? rootCertificates.join('\n') : readFileSync(bundle, 'utf8'),
  };
}
