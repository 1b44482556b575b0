// `npm run bench [-- NAME…]`. docs/performance.md has the method and the figures.
import { cpus } from 'node:os';
import { createDatabaseOn, Stack, startPostgres } from '#testing';
import { slowModelFigures, socketFigures, waitingFigures } from './crowds.ts';
import { fairnessFigures } from './fairness.ts';
import type { Figure } from './figures.ts';
import { memoryFigures } from './memory.ts';
import { monitorFigures } from './monitors.ts';
import { policyFigures } from './policy.ts';
import { refusalFigures } from './refusals.ts';
import { timelineFigures } from './timeline.ts';
import { latencyFigures, throughputFigures } from './turns.ts';
import { volumeFigures } from './volume.ts';

const BENCHMARKS: Record<string, (stack: Stack) => Promise<Figure[]>> = {
  latency: latencyFigures,
  throughput: throughputFigures,
  policy: policyFigures,
  memory: memoryFigures,
  monitors: monitorFigures,
  sockets: socketFigures,
  slow: slowModelFigures,
  fairness: fairnessFigures,
  waiting: waitingFigures,
  volume: volumeFigures,
  refusals: refusalFigures,
  timeline: timelineFigures,
};

/** These depend most on the queue or the bus, so they run on both backends. */
const ON_BOTH = ['latency', 'throughput', 'sockets', 'slow'];

const asked = process.argv.slice(2);
const unknown = asked.filter((name) => !(name in BENCHMARKS));
if (unknown.length > 0) {
  console.error(
    `There is no benchmark named ${unknown.join(', ')}. Choose from: ${Object.keys(BENCHMARKS).join(', ')}.`,
  );
  process.exit(2);
}

const shown = (value: number): string => value.toFixed(Number.isInteger(value) ? 0 : value < 1 ? 2 : 1);

function print({ label, value, unit, against }: Figure): void {
  const ratio = against ? `  ${(value / against.value).toFixed(1)} × ${against.name} (${shown(against.value)})` : '';
  console.log(`  ${label.padEnd(62)} ${shown(value).padStart(8)} ${unit}${ratio}`);
}

console.log(`${cpus().length} × ${cpus()[0]?.model}, Node ${process.versions.node}`);
const postgres = await startPostgres();
try {
  for (const [name, benchmark] of Object.entries(BENCHMARKS)) {
    if (asked.length > 0 && !asked.includes(name)) continue;
    for (const queue of ON_BOTH.includes(name) ? (['postgres', 'redis'] as const) : (['postgres'] as const)) {
      const stack = await Stack.start({ queue, database: await createDatabaseOn(postgres.url, { owner: 'plain' }) });
      console.log(`\n${name}, with the queue and the bus on ${queue}`);
      const figures = await benchmark(stack).finally(() => stack.close());
      figures.forEach(print);
    }
  }
} finally {
  await postgres.stop();
}
