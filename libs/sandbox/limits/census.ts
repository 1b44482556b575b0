import { readdir, readFile } from 'node:fs/promises';

export interface Usage {
  /** Processes and threads. */
  tasks: number;
  /** What is resident and belongs to no file. */
  memoryKb: number;
}

/** The machine's processes at about one moment. */
export class Census {
  readonly #own = new Map<number, Usage>();
  readonly #identities = new Map<number, { name: string; parent: number }>();
  readonly #children = new Map<number, number[]>();

  static async take(): Promise<Census> {
    const census = new Census();
    for (const pid of (await readdir('/proc')).map(Number).filter(Number.isInteger)) {
      // A process may end at any time.
      const status = await readFile(`/proc/${pid}/status`, 'latin1').catch(() => '');
      const field = (name: string): number => Number(new RegExp(`\\n${name}:\\s+(\\d+)`).exec(status)?.[1] ?? 0);
      census.#own.set(pid, { tasks: field('Threads'), memoryKb: field('RssAnon') + field('RssShmem') });
      census.#identities.set(pid, { name: /^Name:\s+(.*)/.exec(status)?.[1] ?? '', parent: field('PPid') });
      const siblings = census.#children.get(field('PPid'));
      if (siblings) siblings.push(pid);
      else census.#children.set(field('PPid'), [pid]);
    }
    return census;
  }

  /** A process and its descendants. No process of a container can leave them, since its first one adopts orphans. */
  family(pid: number): Set<number> {
    const family = new Set([pid]);
    for (const member of family) for (const child of this.#children.get(member) ?? []) family.add(child);
    return family;
  }

  name(pid: number): string {
    return this.#identities.get(pid)?.name ?? '';
  }

  parent(pid: number): number {
    return this.#identities.get(pid)?.parent ?? 0;
  }

  usage(pid: number): Usage {
    return this.#own.get(pid) ?? { tasks: 0, memoryKb: 0 };
  }
}

const REST_PER_WORK = 10;
const LONGEST_REST_MS = 3000;
let latest: { census: Promise<Census>; staleAt: number } | undefined;

/** One census serves all sandboxes, for longer on a machine where it takes longer. */
export function recentCensus(): Promise<Census> {
  const began = performance.now();
  if (latest && began < latest.staleAt) return latest.census;
  const next = { census: Census.take(), staleAt: Infinity };
  latest = next;
  return next.census.finally(() => {
    next.staleAt = performance.now() + Math.min((performance.now() - began) * REST_PER_WORK, LONGEST_REST_MS);
  });
}
