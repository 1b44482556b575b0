// `npm run bench [-- NAME…]`. docs/performance.md has the method.
import { cpus } from 'node:os';
import { createDatabaseOn, Stack, startPostgres } from '#testing';
import type { Figure } from './figures.ts';
import { memoryFigures } from './memory.ts';
import { monitorFigures } from './monitors.ts';
import { policyFigures } from './policy.ts';
import { latencyFigures, throughputFigures } from './turns.ts';

const BENCHMARKS: Record<string, (stack: Stack) => Promise<Figure[]>> = {
  latency: latencyFigures,
  throughput: throughputFigures,
  policy: policyFigures,
  memory: memoryFigures,
  monitors: monitorFigures,
};

const asked = process.argv.slice(2);
const unknown = asked.filter((name) => !(name in BENCHMARKS));
if (unknown.length > 0) {
  console.error(
    `There is no benchmark named ${unknown.join(', ')}. Choose from: ${Object.keys(BENCHMARKS).join(', ')}.`,
  );
  process.exit(2);
}

console.log(`${cpus().length} × ${cpus()[0]?.model}, Node ${process.versions.node}`);
const postgres = await startPostgres();
try {
  for (const queue of ['postgres', 'redis'] as const) {
    const stack = await Stack.start({ queue, database: await createDatabaseOn(postgres.url, { owner: 'plain' }) });
    console.log(`\nQueue and bus on ${queue}`);
    try {
      for (const [name, benchmark] of Object.entries(BENCHMARKS)) {
        if (asked.length > 0 && !asked.includes(name)) continue;
        for (const { label, value, unit } of await benchmark(stack)) {
          console.log(`  ${label.padEnd(58)} ${value.toFixed(value < 1 ? 2 : 1).padStart(8)} ${unit}`);
        }
        stack.model.reset();
      }
    } finally {
      await stack.close();
    }
  }
} finally {
  await postgres.stop();
}
