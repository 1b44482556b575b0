import { accessSync, constants, existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { Census } from './census.ts';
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

/** Readies a v2 cgroup to have limited children. It moves no process but this one and its descendants, and those only if there is no other. */
export async function delegate(own: string): Promise<Hierarchy> {
  const path = basename(own) === SERVERS ? dirname(own) : own;
  const controllers = among(wordsIn(join(path, 'cgroup.controllers')));
  const enabled = wordsIn(join(path, 'cgroup.subtree_control'));
  if (controllers.every((name) => enabled.includes(name))) return { version: 2, path, controllers };

  // Only the machine's root cgroup has no type, and it alone may keep its processes.
  const members = existsSync(join(path, 'cgroup.type')) ? wordsIn(join(path, 'cgroup.procs')) : [];
  if (members.length > 0) {
    const family = (await Census.take()).family(process.pid);
    if (!members.every((pid) => family.has(Number(pid)))) return { version: 2, path, controllers: [] };
    mkdirSync(join(path, SERVERS), { recursive: true });
    for (const pid of members) writeFileSync(join(path, SERVERS, 'cgroup.procs'), pid);
  }
  enable(path, controllers);
  return { version: 2, path, controllers };
}

function enable(path: string, controllers: Controller[]): void {
  writeFileSync(join(path, 'cgroup.subtree_control'), controllers.map((name) => `+${name}`).join(' '));
}

/** The cgroups that this process was started in, as far as they have controllers to give. A launcher calls it before it starts a runner. */
export async function claimCgroups(): Promise<Hierarchy[]> {
  if (!existsSync('/proc/self/cgroup')) return [];
  const own = locate(readFileSync('/proc/self/cgroup', 'utf8'), readFileSync('/proc/self/mountinfo', 'utf8'));
  const claimed = await Promise.all(
    // A refusal shows as limits that are missing.
    own.map(async (hierarchy) =>
      hierarchy.version === 1 ? hierarchy : delegate(hierarchy.path).catch(() => hierarchy),
    ),
  );
  return claimed.filter(({ controllers, path }) => controllers.length > 0 && isWritable(path));
}

function isWritable(path: string): boolean {
  try {
    accessSync(path, constants.W_OK);
    return true;
  } catch {
    return false;
  }
}
