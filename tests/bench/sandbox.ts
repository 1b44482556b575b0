import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { newOwner, openSandboxes, scratchDirectory, TEST_RUNTIME } from '#testing';
import { median, percentile, timed, type Figure } from './figures.ts';

const ARGV = ['/bin/bash', '--norc', '-c', 'true'] as const;
const STARTS = 30;

/** The proportional set size of a process and its descendants, in which a page that several share counts once in all. */
function memoryKb(pid: string): number {
  const own = Number(/^Pss: +(\d+)/m.exec(readFileSync(`/proc/${pid}/smaps_rollup`, 'utf8'))?.[1]);
  const children = readdirSync(`/proc/${pid}/task`).flatMap(
    (task) => readFileSync(`/proc/${pid}/task/${task}/children`, 'utf8').match(/\d+/g) ?? [],
  );
  return children.reduce((total, child) => total + memoryKb(child), own);
}

function firstProcesses(dataDirectory: string): string[] {
  const run = join(dataDirectory, 'run', ...readdirSync(join(dataDirectory, 'run')));
  const bundles = readdirSync(run).filter((name) => name.startsWith('sandbox-'));
  return bundles.map((name) => readFileSync(join(run, name, 'pid'), 'utf8'));
}

export async function sandboxFigures(): Promise<Figure[]> {
  const dataDirectory = scratchDirectory();
  const sandboxes = await openSandboxes({ dataDirectory, idleMs: 600_000 });
  const run = async (owner = newOwner()): Promise<void> => {
    const outcome = await sandboxes.get(owner).run({ argv: ARGV, readOnly: false, timeoutMs: 60_000 });
    if (outcome.kind !== 'exited' || outcome.code !== 0) throw new Error('A command did not run');
  };
  try {
    const bare = await timed(() => once(spawn(ARGV[0], ARGV.slice(1), { env: {} }), 'close'));
    const owner = newOwner();
    const warm = await timed(() => run(owner));
    const starts = [];
    for (let count = 0; count < STARTS; count++) {
      const began = performance.now();
      await run();
      starts.push(performance.now() - began);
    }
    const idle = firstProcesses(dataDirectory).map((pid) => memoryKb(pid) / 1024);
    return [
      {
        ...median(`A warm command, on ${TEST_RUNTIME}`, warm),
        baseline: { name: 'bare', value: percentile(bare, 0.5) },
      },
      median("A new session's first command, with its sandbox's start", starts),
      { ...median('The memory of an idle sandbox', idle), unit: 'MB' },
    ];
  } finally {
    await sandboxes.close();
  }
}
