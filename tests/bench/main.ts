// `npm run bench [-- NAME…]`. docs/performance.md has the method and the figures.
import { cpus } from 'node:os';
import type { Cluster } from '#cluster';
import { createDatabaseOn, Stack, startPostgres } from '#testing';
import { slowModelFigures, socketFigures, waitingFigures } from './load.ts';
import { changeFigures } from './changes.ts';
import { buildFigures } from './builds.ts';
import { checkpointFigures } from './checkpoints.ts';
import { fairnessFigures } from './fairness.ts';
import type { Figure } from './figures.ts';
import { memoryFigures } from './memory.ts';
import { monitorFigures } from './monitors.ts';
import { policyFigures } from './policy.ts';
import { pushFigures } from './pushes.ts';
import { rejectedRequestFigures } from './rejected-requests.ts';
import { requestFigures } from './requests.ts';
import { runnerFigures } from './runners.ts';
import { sandboxFigures } from './sandbox.ts';
import { scaleFigures } from './scale.ts';
import { scheduleFigures } from './schedules.ts';
import { searchFigures } from './search.ts';
import { threadFigures } from './threads.ts';
import { timelineFigures } from './timeline.ts';
import { latencyFigures, throughputFigures } from './turns.ts';
import { volumeFigures } from './volume.ts';

const BENCHMARKS: Record<string, (stack: Stack, postgres: Cluster) => Promise<Figure[]>> = {
  latency: latencyFigures,
  throughput: throughputFigures,
  policy: policyFigures,
  requests: requestFigures,
  memory: memoryFigures,
  monitors: monitorFigures,
  sockets: socketFigures,
  slow: slowModelFigures,
  fairness: fairnessFigures,
  waiting: waitingFigures,
  runners: runnerFigures,
  sandbox: sandboxFigures,
  checkpoints: checkpointFigures,
  builds: buildFigures,
  volume: volumeFigures,
  search: searchFigures,
  refusals: rejectedRequestFigures,
  timeline: timelineFigures,
  push: pushFigures,
  changes: changeFigures,
  threads: threadFigures,
  schedules: scheduleFigures,
  // This one is last, because Postgres goes on counting statements after it.
  scale: scaleFigures,
};

/** These depend most on the queue or the bus, so they run on both backends. */
const ON_BOTH_BACKENDS = ['latency', 'throughput', 'sockets', 'slow'];

const selected = process.argv.slice(2);
const unknown = selected.filter((name) => !(name in BENCHMARKS));
if (unknown.length > 0) {
  console.error(
    `There is no benchmark named ${unknown.join(', ')}. Choose from: ${Object.keys(BENCHMARKS).join(', ')}.`,
  );
  process.exit(2);
}

const formatNumber = (value: number): string => value.toFixed(Number.isInteger(value) ? 0 : value < 1 ? 2 : 1);

function print({ label, value, unit, baseline }: Figure): void {
  const ratio = baseline
    ? `  ${(value / baseline.value).toFixed(1)} × ${baseline.name} (${formatNumber(baseline.value)})`
    : '';
  console.log(`  ${label.padEnd(62)} ${formatNumber(value).padStart(8)} ${unit}${ratio}`);
}

console.log(`${cpus().length} × ${cpus()[0]?.model}, Node ${process.versions.node}`);
const postgres = await startPostgres();
try {
  for (const [name, benchmark] of Object.entries(BENCHMARKS)) {
    if (selected.length > 0 && !selected.includes(name)) continue;
    for (const queue of ON_BOTH_BACKENDS.includes(name) ? (['postgres', 'redis'] as const) : (['postgres'] as const)) {
      const stack = await Stack.start({ queue, database: await createDatabaseOn(postgres.url, { owner: 'plain' }) });
      console.log(`\n${name}, with the queue and the bus on ${queue}`);
      const figures = await benchmark(stack, postgres).finally(() => stack.close());
      figures.forEach(print);
    }
  }
} finally {
  await postgres.stop();
}
