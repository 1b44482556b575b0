import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

/** Linux counts a process's times in hundredths of a second, whatever the kernel's own tick. */
const TICK_MS = 10;

export const sum = (values: number[]): number => values.reduce((total, value) => total + value, 0);

/** Empty if the process has ended meanwhile. */
function unlessGone<Item>(read: () => Item[]): Item[] {
  try {
    return read();
  } catch (error) {
    if (['ENOENT', 'ESRCH'].includes((error as NodeJS.ErrnoException).code ?? '')) return [];
    throw error;
  }
}

const read = (path: string): string[] => unlessGone(() => [readFileSync(`/proc/${path}`, 'utf8')]);

const readOfThreads = (pid: number, file: string): string[] =>
  unlessGone(() => readdirSync(`/proc/${pid}/task`)).flatMap((task) => read(`${pid}/task/${task}/${file}`));

/** A field of /proc/PID/stat, by its number in proc(5). The second field is a name, which may hold spaces. */
const statField = (stat: string, field: number): number => Number(stat.split(') ').at(-1)?.split(' ')[field - 3] ?? 0);

export const parentOf = (pid: number): number => statField(readFileSync(`/proc/${pid}/stat`, 'utf8'), 4);

function withDescendants(pid: number): number[] {
  const children = readOfThreads(pid, 'children').flatMap((list) => list.match(/\d+/g) ?? []);
  return [pid, ...children.map(Number).flatMap(withDescendants)];
}

function ownCpuMs(pid: number): number {
  const [stat = ''] = read(`${pid}/stat`);
  const ticksMs = (...fields: number[]) => TICK_MS * sum(fields.map((field) => statField(stat, field)));
  // The scheduler's count is exact, but lacks threads that have ended. The ticks have those, but are rounded down.
  const exactMs = sum(readOfThreads(pid, 'schedstat').map((line) => Number.parseInt(line) / 1e6));
  return Math.max(exactMs, ticksMs(14, 15)) + ticksMs(16, 17);
}

/** The CPU time of a process and its descendants, with those that have ended. */
export const cpuMs = (pid: number): number => sum(withDescendants(pid).map(ownCpuMs));

/** The proportional set size of a process and its descendants, in which a page that several share counts once in all. */
export function proportionalMb(pid: number): number {
  const rollups = withDescendants(pid).flatMap((each) => read(`${each}/smaps_rollup`));
  return sum(rollups.map((rollup) => Number(/^Pss: +(\d+)/m.exec(rollup)?.[1] ?? 0))) / 1024;
}

/** The first process of each of a runner's sandboxes. These are detached, and so not among the runner's descendants. */
export function sandboxPids(dataDirectory: string): number[] {
  const run = join(dataDirectory, 'run', ...readdirSync(join(dataDirectory, 'run')));
  const bundles = readdirSync(run).filter((name) => name.startsWith('sandbox-'));
  return bundles.flatMap((name) => unlessGone(() => [Number(readFileSync(join(run, name, 'pid'), 'utf8'))]));
}
