import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import fs from 'node:fs';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { hasCode } from './folders.ts';
import { enable, type Controller, type Hierarchy } from './hierarchies.ts';
import { coverInherited } from './inherited.ts';
import type { Limits } from '../base/sandbox.ts';

const CPU_PERIOD_US = 100_000;
const REMOVAL_ATTEMPTS = 100;

/** Files to write, in order. Those for swap exist only where the kernel accounts for it. */
function limitFiles(
  version: 1 | 2,
  { memory_mb, processes, cpus }: Limits,
): Record<Controller, [string, string | number][]> {
  const bytes = memory_mb * 2 ** 20;
  const quota = Math.round(cpus * CPU_PERIOD_US);
  const pids: [string, number][] = [['pids.max', processes]];
  if (version === 2) {
    return {
      memory: [
        ['memory.max', bytes],
        ['memory.swap.max', 0],
      ],
      pids,
      cpu: [['cpu.max', `${quota} ${CPU_PERIOD_US}`]],
    };
  }
  // The limit with swap may never be below the one without.
  const withSwap = 'memory.memsw.limit_in_bytes';
  return {
    memory: [
      [withSwap, -1],
      ['memory.limit_in_bytes', bytes],
      [withSwap, bytes],
    ],
    pids,
    cpu: [['cpu.cfs_quota_us', quota]],
  };
}

/** The file, by version, and the line in it that counts how often a limit has bitten. */
const COUNTERS = {
  memory: { 1: 'memory.oom_control', 2: 'memory.events', line: /^oom_kill (\d+)$/m },
  pids: { 1: 'pids.events', 2: 'pids.events', line: /^max (\d+)$/m },
  cpu: { 1: 'cpu.stat', 2: 'cpu.stat', line: /^nr_throttled (\d+)$/m },
};

/** Whether it is gone. The kernel refuses while a process is in it. */
function tryRemoving(path: string): boolean {
  try {
    for (const entry of fs.readdirSync(path, { withFileTypes: true })) {
      if (entry.isDirectory()) fs.rmdirSync(join(path, entry.name));
    }
    fs.rmdirSync(path);
    return true;
  } catch (error) {
    return hasCode(error, 'ENOENT');
  }
}

/** One sandbox's cgroup, in each hierarchy. */
export class Cgroup {
  readonly #parts: Hierarchy[];
  /** A process joins by writing 0 to each. So no pid is ever named, and no other process can be moved by mistake. */
  readonly entrances: number[] = [];

  constructor(parts: Hierarchy[]) {
    this.#parts = parts;
  }

  make(): void {
    for (const { version, path } of this.#parts) {
      fs.mkdirSync(path);
      // `tasks` takes no lock over the whole machine, which costs cgroup.procs several milliseconds.
      this.entrances.push(fs.openSync(join(path, version === 1 ? 'tasks' : 'cgroup.procs'), 'w'));
    }
  }

  has(controller: Controller): boolean {
    return this.#parts.some(({ controllers }) => controllers.includes(controller));
  }

  /** False if the sandbox holds more memory than a lowered limit allows, which v1 refuses. */
  limit(limits: Limits): boolean {
    let complete = true;
    for (const { version, path, controllers } of this.#parts) {
      for (const [name, value] of controllers.flatMap((controller) => limitFiles(version, limits)[controller])) {
        try {
          fs.writeFileSync(join(path, name), String(value), { flag: 'r+' });
        } catch (error) {
          const noSwap = /swap|memsw/.test(name) && hasCode(error, 'ENOENT', 'ENOTSUP', 'EINVAL');
          const parentIsStricter = name === 'cpu.cfs_quota_us' && hasCode(error, 'EINVAL');
          if (hasCode(error, 'EBUSY')) complete = false;
          else if (!noSwap && !parentIsStricter) throw error;
        }
      }
    }
    return complete;
  }

  /** How often the kernel has killed for memory, refused a process or held back the CPU. */
  count(controller: Controller): number {
    const part = this.#parts.find(({ controllers }) => controllers.includes(controller));
    if (!part) return 0;
    const counter = COUNTERS[controller];
    return Number(counter.line.exec(fs.readFileSync(join(part.path, counter[part.version]), 'utf8'))?.[1] ?? 0);
  }

  async remove(): Promise<void> {
    for (const entrance of this.entrances.splice(0)) fs.closeSync(entrance);
    const paths = this.#parts.splice(0).map(({ path }) => path);
    for (let attempt = 0; attempt < REMOVAL_ATTEMPTS && !paths.every(tryRemoving); attempt++) await delay(attempt);
  }
}

// Its input ends when the runner does, however that comes about. The sandboxes' processes take a moment longer.
const JANITOR = `read -r _
for folder; do
  tries=0
  while [ -d "$folder" ] && [ $((tries += 1)) -le ${REMOVAL_ATTEMPTS} ]; do
    rmdir -- "$folder"/*/
    rmdir -- "$folder" || sleep 0.1
  done
done`;

/** A pid means something only within its namespace, so the name of a runner's cgroup has both. */
const prefix = (): string => `paddock-${fs.statSync('/proc/self/ns/pid').ino}-`;

/** For runners that were killed along with their janitor. */
function removeAbandoned(parent: string): void {
  for (const name of fs.readdirSync(parent).filter((found) => found.startsWith(prefix()))) {
    if (!fs.existsSync(`/proc/${name.split('-')[2]}`)) tryRemoving(join(parent, name));
  }
}

/** One runner's cgroups: `paddock-…/N` for each sandbox, beneath the cgroup that the runner was started in. */
export class Cgroups {
  readonly hierarchies: Hierarchy[] = [];
  #made = 0;
  #dismiss = (): Promise<void> => Promise.resolve();

  /** Leaves out the hierarchies that this user may not write to. */
  constructor(parents: Hierarchy[]) {
    const name = `${prefix()}${process.pid}-${randomBytes(4).toString('hex')}`;
    for (const parent of parents) {
      const path = join(parent.path, name);
      try {
        removeAbandoned(parent.path);
        fs.mkdirSync(path);
        if (parent.version === 2) enable(path, parent.controllers);
        this.hierarchies.push({ ...parent, path });
      } catch {
        tryRemoving(path);
      }
    }
    if (this.hierarchies.length > 0) this.#hireJanitor();
  }

  next(): Cgroup {
    const name = String(++this.#made);
    return new Cgroup(this.hierarchies.map((hierarchy) => ({ ...hierarchy, path: join(hierarchy.path, name) })));
  }

  /** Resolves when the cgroups are gone. */
  close(): Promise<void> {
    return this.#dismiss();
  }

  #hireJanitor(): void {
    const janitor = spawn('/bin/sh', ['-c', JANITOR, 'paddock-janitor', ...this.hierarchies.map(({ path }) => path)], {
      cwd: '/',
      env: {},
      detached: true,
      stdio: coverInherited(['pipe', 'ignore', 'ignore']),
    });
    const ended = new Promise<void>((resolve) => void janitor.on('exit', () => resolve()).on('error', () => resolve()));
    this.#dismiss = () => {
      janitor.stdin?.destroy();
      return ended;
    };
  }
}
