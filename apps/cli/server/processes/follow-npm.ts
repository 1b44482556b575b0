import { readFileSync } from 'node:fs';

/**
 * `npm start` and `npx` run us through a shell that passes no signal on, so a kill of the pid that the user sees
 * would leave us running. If npm or that shell ends, we stop as if by SIGTERM.
 */
export function followNpm(): void {
  const parent = inspect(process.ppid);
  const chain = parent?.name === 'sh' ? [parent, inspect(parent.parentPid)] : [parent];
  if (!chain.at(-1)?.name.startsWith('npm')) return;
  const watch = setInterval(() => {
    if (chain.every((link) => link && inspect(link.pid))) return;
    clearInterval(watch);
    process.kill(process.pid, 'SIGTERM');
  }, 200).unref();
}

/** Undefined for a process that has ended. */
function inspect(pid: number): { pid: number; name: string; parentPid: number } | undefined {
  try {
    const [, name, parentPid] = /^\d+ \((.*)\) [^ZX] (\d+)/s.exec(readFileSync(`/proc/${pid}/stat`, 'utf8')) ?? [];
    return name === undefined ? undefined : { pid, name, parentPid: Number(parentPid) };
  } catch {
    return undefined;
  }
}
