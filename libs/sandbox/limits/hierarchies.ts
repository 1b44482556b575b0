import { accessSync, constants, existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { Census } from './census.ts';
import { enterScope } from './systemd.ts';
import { hasCode } from '../files/folders.ts';
import { isWithin } from '../files/paths.ts';

export const CONTROLLERS = ['memory', 'pids', 'cpu'] as const;
export type Controller = (typeof CONTROLLERS)[number];

/** A cgroup, and the controllers that apply to those made in it. */
export interface Hierarchy {
  version: 1 | 2;
  path: string;
  controllers: Controller[];
}

/** On v2, where Paddock's own processes go, since a cgroup may have processes or limited children but not both. */
const SERVERS = 'paddock-servers';
const RESERVED_BYTES = 512 * 2 ** 20;
const MAX_TRIES = 50;
const RETRY_MS = 20;

const wordsIn = (file: string): string[] => readFileSync(file, 'utf8').split(/\s+/).filter(Boolean);
const among = (names: string[]): Controller[] => CONTROLLERS.filter((name) => names.includes(name));

/** Where a process's cgroups are mounted, from its `cgroup` and `mountinfo` files under /proc. */
export function locate(membership: string, mountinfo: string): Hierarchy[] {
  const mounts = mountinfo.split('\n').map((line) => {
    const [before = '', after = ''] = line.split(' - ');
    const [, , , root = '', point = ''] = before.split(' ');
    const [type, , options = ''] = after.split(' ');
    return { root: root.replace(/\/$/, ''), point, type, options: options.split(',') };
  });
  return [...membership.matchAll(/^\d+:([^:]*):(\/.*)$/gm)].flatMap(([, names = '', own = '']): Hierarchy[] => {
    const controllers = among(names.split(','));
    const mount = mounts.find(({ root, type, options }) => {
      const serves =
        names === ''
          ? type === 'cgroup2'
          : type === 'cgroup' && among(options).some((name) => controllers.includes(name));
      return serves && isWithin(own, root);
    });
    // A process outside its cgroup namespace sees a path that climbs out of the mount.
    if (!mount || own.split('/').includes('..')) return [];
    return [{ version: names === '' ? 2 : 1, path: join(mount.point, own.slice(mount.root.length), '.'), controllers }];
  });
}

/** `npm start` leaves npm, and perhaps a shell, above Paddock. */
function launcherIn(census: Census): number {
  const above = [process.ppid, census.parent(process.ppid)];
  return above.find((pid) => /^npm\b/.test(census.name(pid))) ?? process.pid;
}

/** A container's cgroup is the runner's, with its init and whatever the engine runs there, such as a health check. */
async function isOurs(path: string): Promise<boolean> {
  const members = wordsIn(join(path, 'cgroup.procs')).map(Number);
  // WSL starts shells in the cgroup of systemd itself.
  if (members.includes(1)) return basename(path) !== 'init.scope';
  const census = await Census.take();
  const family = census.family(launcherIn(census));
  return members.every((pid) => family.has(pid));
}

/** Once controllers are enabled, an engine starts its commands beside the container's init. Until then, more may arrive. */
async function vacateAndEnable(path: string, controllers: Controller[]): Promise<void> {
  mkdirSync(join(path, SERVERS), { recursive: true });
  for (let tries = 1; ; tries++) {
    try {
      for (const pid of wordsIn(join(path, 'cgroup.procs'))) writeFileSync(join(path, SERVERS, 'cgroup.procs'), pid);
      return enable(path, controllers);
    } catch (error) {
      if (tries === MAX_TRIES || !hasCode(error, 'EBUSY', 'ESRCH')) throw error;
      await delay(RETRY_MS);
    }
  }
}

function enable(path: string, controllers: Controller[]): void {
  writeFileSync(join(path, 'cgroup.subtree_control'), controllers.map((name) => `+${name}`).join(' '));
}

/** For when the sandboxes together fill the cgroup that they share with the runner. */
function protectServers(path: string): void {
  // Kubernetes has the kernel kill the whole container. One sandbox should go instead.
  const killsAll = join(path, 'memory.oom.group');
  if (isWritable(killsAll)) writeFileSync(killsAll, '0');
  // Before it kills, the kernel would evict the runner's own code again and again, which stalls it for minutes.
  const reserve = join(path, SERVERS, 'memory.min');
  if (!isWritable(reserve)) return;
  const limit = Number(wordsIn(join(path, 'memory.max'))[0]) || Infinity;
  writeFileSync(reserve, String(Math.min(RESERVED_BYTES, Math.floor(limit / 2))));
}

/** Readies a v2 cgroup to have limited children, unless Paddock shares it with other programs. */
export async function delegate(own: string): Promise<Hierarchy> {
  const path = basename(own) === SERVERS ? dirname(own) : own;
  const controllers = among(wordsIn(join(path, 'cgroup.controllers')));
  const enabled = wordsIn(join(path, 'cgroup.subtree_control'));
  if (controllers.every((name) => enabled.includes(name))) return { version: 2, path, controllers };

  // Only the machine's root cgroup has no type, and it alone may keep its processes.
  if (!existsSync(join(path, 'cgroup.type'))) enable(path, controllers);
  else if (await isOurs(path)) await vacateAndEnable(path, controllers);
  else return { version: 2, path, controllers: [] };

  protectServers(path);
  return { version: 2, path, controllers };
}

const ownCgroups = (): Hierarchy[] =>
  locate(readFileSync('/proc/self/cgroup', 'utf8'), readFileSync('/proc/self/mountinfo', 'utf8'));

async function claimOwn(): Promise<Hierarchy[]> {
  const claimed = await Promise.all(
    // A refusal shows as limits that are missing.
    ownCgroups().map(async (hierarchy) =>
      hierarchy.version === 1 ? hierarchy : delegate(hierarchy.path).catch(() => hierarchy),
    ),
  );
  return claimed.filter(({ controllers, path }) => controllers.length > 0 && isWritable(path));
}

/**
 * This process's cgroups, as far as they have controllers to give. If it has none, it asks systemd for one. A launcher
 * calls it before it starts a runner.
 */
export async function claimCgroups(): Promise<Hierarchy[]> {
  if (!existsSync('/proc/self/cgroup')) return [];
  const claimed = await claimOwn();
  const isUnified = ownCgroups().every(({ version }) => version === 2);
  return claimed.length === 0 && isUnified && (await enterScope()) ? claimOwn() : claimed;
}

function isWritable(path: string): boolean {
  try {
    accessSync(path, constants.W_OK);
    return true;
  } catch {
    return false;
  }
}
