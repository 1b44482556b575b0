import { runChaos } from './run.ts';

// The run bounds itself, and then says what was stuck. This is for a machine that is very busy.
const TIMEOUT_MS = 400_000;

test(
  'a short chaos run with the queue on Postgres breaks no promise',
  async () => {
    const { faults, figures, violations } = await runChaos({ seed: 2, turns: 48, queue: 'postgres' });

    expect(Object.entries(violations).filter(([, broken]) => broken.length > 0)).toEqual([]);
    expect(Object.keys(faults)).toHaveLength(7);
    expect(figures['Turns ended'].completed).toBeGreaterThanOrEqual(48);
  },
  TIMEOUT_MS,
);
