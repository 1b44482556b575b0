// The runtime makes each sandbox's cgroup and sets its limits. Paddock says where, and reads what the kernel has counted.
import { readFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import type { SandboxRuntime } from '#protocol';
import type { Limits } from '../base/sandbox.ts';
import type { Controller, Hierarchy } from './hierarchies.ts';

const CPU_PERIOD_US = 100_000;
const V2_MOUNT = '/sys/fs/cgroup';

/** gVisor's kernel is in the cgroup too, and it runs each process of the sandbox as two or more tasks of the host. With less CPU it would not start in time. */
const GVISOR = { memoryMb: 64, tasks: 128, tasksPerProcess: 2, leastCpus: 0.1 };

/** The file, by version, and the line in it that counts how often a limit has bitten. */
const COUNTERS = {
  memory: { 1: 'memory.oom_control', 2: 'memory.events', line: /^oom_kill (\d+)$/m },
  pids: { 1: 'pids.events', 2: 'pids.events', line: /^max (\d+)$/m },
  cpu: { 1: 'cpu.stat', 2: 'cpu.stat', line: /^nr_throttled (\d+)$/m },
};

const holding = (parents: Hierarchy[], controller: Controller): Hierarchy | undefined =>
  parents.find(({ controllers }) => controllers.includes(controller));

/** The part of an OCI config that limits the container `id`, in a cgroup beneath the runner's own. */
export function resourcesFor(parents: Hierarchy[], id: string, limits: Limits, runtime: SandboxRuntime) {
  const extra = runtime === 'gvisor' ? GVISOR : { memoryMb: 0, tasks: 0, tasksPerProcess: 1, leastCpus: 0 };
  const bytes = (limits.memory_mb + extra.memoryMb) * 2 ** 20;
  const all = {
    memory: { limit: bytes, swap: bytes },
    pids: { limit: limits.processes * extra.tasksPerProcess + extra.tasks },
    cpu: { quota: Math.round(Math.max(limits.cpus, extra.leastCpus) * CPU_PERIOD_US), period: CPU_PERIOD_US },
  };
  const v2 = parents.find(({ version }) => version === 2);
  return {
    // On v1 a runtime takes a relative path from its own cgroup, in each hierarchy.
    cgroupsPath: v2 ? join('/', relative(V2_MOUNT, v2.path), id) : id,
    resources: Object.fromEntries(Object.entries(all).filter(([name]) => holding(parents, name as Controller))),
  };
}

/** One sandbox's cgroup. */
export class Cgroup {
  readonly #counts = { memory: 0, pids: 0, cpu: 0 };
  /** Whether the kernel has killed here only for want of memory further up, which only v2 tells. */
  wasCrowdedOut = false;

  constructor(
    private readonly parents: Hierarchy[],
    private readonly id: string,
  ) {}

  has(controller: Controller): boolean {
    return holding(this.parents, controller) !== undefined;
  }

  /** How often the kernel has killed for memory, refused a process or held back the CPU. Once it is gone, the last count stands. */
  count(controller: Controller): number {
    const parent = holding(this.parents, controller);
    const counter = COUNTERS[controller];
    try {
      const text = parent ? readFileSync(join(parent.path, this.id, counter[parent.version]), 'utf8') : '';
      if (controller === 'memory') this.wasCrowdedOut = /^oom 0$/m.test(text);
      return (this.#counts[controller] = Number(counter.line.exec(text)?.[1] ?? 0));
    } catch {
      return this.#counts[controller];
    }
  }
}
