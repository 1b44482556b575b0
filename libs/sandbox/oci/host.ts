import { existsSync, realpathSync, statSync } from 'node:fs';
import { mkdir, mkdtemp } from 'node:fs/promises';
import { join } from 'node:path';
import type { SandboxRuntime } from '#protocol';
import { SetupError } from '#settings';
import { CAPTURES, OWN_FOLDER, type Mount } from '../base/sandbox.ts';
import { makeFolder, WRITABLE } from '../files/folders.ts';
import { isRoot } from '../files/ids.ts';
import { isWithin, overlap, spellingProblem } from '../files/paths.ts';
import type { Hierarchy } from '../limits/hierarchies.ts';
import { prepareOwnSystem, type OwnSystem } from '../system/own-system.ts';
import { writeSettingsLayer } from '../system/settings-layer.ts';
import { Pipes } from './pipes.ts';
import { requireProgram } from './programs.ts';
import { Runtime, RUNTIME_PROGRAMS } from './runtime.ts';

export interface HostOptions {
  dataDirectory: string;
  /** For what can be made again. By default it is in the data directory. */
  cacheDirectory?: string;
  runtime?: SandboxRuntime;
  /** A folder whose system commands see in place of this machine's. */
  rootfs?: string;
  mounts?: readonly Mount[];
}

/** What sandboxes take from this machine, looked up once. */
export interface Host {
  runtime: Runtime;
  /** Holds a folder for each tenant. */
  root: string;
  /** Holds the containers' bundles, and goes when the runner ends. */
  folder: string;
  system: OwnSystem;
  /** The operator's. */
  mounts: readonly Mount[];
  /** Where the sandboxes' cgroups go. */
  cgroups: Hierarchy[];
  pipes: Pipes;
  /** The certificates that sandboxes trust for their proxy. */
  caPem: () => string;
  settingsLayer(): Promise<string>;
  close(): Promise<void>;
}

function checkToolchain(data: string, rootfs: string | undefined, mounts: readonly Mount[]): void {
  for (const source of [...(rootfs === undefined ? [] : [rootfs]), ...mounts.map((mount) => mount.source)]) {
    if (!existsSync(source)) throw new SetupError(`Sandboxes are to see ${source}, which does not exist.`);
    const real = realpathSync(source);
    if (real === '/' || isWithin(data, real) || ['sandboxes', 'run'].some((name) => overlap(real, join(data, name)))) {
      throw new SetupError(`Sandboxes may not see ${source}, because tenants' data in ${data} would show.`);
    }
  }
  if (rootfs === undefined && isWithin(data, '/usr') && statSync(data).dev === statSync('/usr').dev)
    throw new SetupError(
      `Sandboxes see /usr, so tenants' data cannot be in ${data}. Move it, and set PADDOCK_DATA_DIR.`,
    );
  const closed = [...Object.values(WRITABLE), CAPTURES, OWN_FOLDER, '/proc', '/dev', '/etc/paddock'];
  for (const { source, path } of mounts) {
    const own = closed.find((folder) => (folder === WRITABLE.mnt ? isWithin(folder, path) : overlap(folder, path)));
    const problem = spellingProblem(path) ?? (own && `overlaps the sandbox's own ${own}`);
    if (problem) throw new SetupError(`${source} cannot be mounted at ${path}, which ${problem}.`);
  }
}

export async function prepareHost(options: HostOptions, cgroups: Hierarchy[]): Promise<Host> {
  const { dataDirectory, runtime: name = 'namespaces', rootfs, mounts = [] } = options;
  // What is made for a sandbox must be readable there. The folders above it keep the machine's other users out.
  process.umask(0o022);
  await mkdir(dataDirectory, { recursive: true, mode: isRoot() ? 0o711 : 0o700 });
  const data = realpathSync(dataDirectory);
  checkToolchain(data, rootfs, mounts);
  const [root, runs, cache] = [
    join(data, 'sandboxes'),
    join(data, 'run'),
    join(options.cacheDirectory ?? join(data, 'cache'), 'systems'),
  ];
  await Promise.all([root, runs, cache].map((path) => makeFolder(path, 0o700)));
  const system = await prepareOwnSystem(realpathSync(cache), rootfs && realpathSync(rootfs));

  const folder = await mkdtemp(`${runs}/`);
  await mkdir(join(folder, 'pipes'));
  const runtime = new Runtime(name, requireProgram(RUNTIME_PROGRAMS[name]), folder, cgroups.length > 0);
  const layers = new Map<string, Promise<string>>();
  const writeLayer = async (caPem: string): Promise<string> => {
    const layer = await mkdtemp(`${folder}/settings-`);
    await writeSettingsLayer(layer, caPem, rootfs);
    return layer;
  };
  const host: Host = {
    runtime,
    root,
    folder,
    system,
    mounts: mounts.map(({ source, path }) => ({ source: realpathSync(source), path })),
    cgroups,
    pipes: new Pipes(join(folder, 'pipes')),
    caPem: () => '',
    settingsLayer() {
      const caPem = host.caPem();
      const layer = layers.get(caPem) ?? writeLayer(caPem);
      layers.set(caPem, layer);
      layer.catch(() => layers.delete(caPem));
      return layer;
    },
    close: runtime.hireJanitor(system.folder),
  };
  return host;
}
