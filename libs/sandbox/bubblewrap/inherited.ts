import { openSync, readdirSync, readFileSync } from 'node:fs';
import type { Readable } from 'node:stream';

export type Stdio = ('pipe' | 'ignore' | 'ipc' | number | Readable)[];

const O_CLOEXEC = 0o2000000;

function survivesExec(descriptor: number): boolean {
  try {
    const flags = /^flags:\s+(\d+)$/m.exec(readFileSync(`/proc/self/fdinfo/${descriptor}`, 'utf8'))?.[1];
    return (Number.parseInt(flags ?? '0', 8) & O_CLOEXEC) === 0;
  } catch {
    // It was closed after the listing, as the listing's own descriptor always is.
    return false;
  }
}

let covers: Stdio | undefined;

function findCovers(): Stdio {
  const inherited = readdirSync('/proc/self/fd').map(Number).filter(survivesExec);
  const nothing = openSync('/dev/null', 'r');
  return Array.from({ length: Math.max(0, ...inherited) + 1 }, (_, at) =>
    inherited.includes(at) ? nothing : 'ignore',
  );
}

/**
 * A descriptor that whoever started the runner left open passes through Node, nsenter and bubblewrap into the sandbox.
 * Node cannot close one in a child, but it can put /dev/null in its place.
 */
export function coverInherited(stdio: Stdio): Stdio {
  covers ??= findCovers();
  return [...stdio, ...covers.slice(stdio.length)];
}
