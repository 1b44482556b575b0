import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { newOwner, openSandboxes, scratchDirectory, TEST_RUNTIME } from '#testing';
import { median, percentile, timed, type Figure } from './figures.ts';
import { proportionalMb, sandboxPids } from './processes.ts';

const ARGV = ['/bin/bash', '--norc', '-c', 'true'] as const;
const STARTS = 30;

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
    const idle = sandboxPids(dataDirectory).map(proportionalMb);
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
