import { compilePolicies, FRESH_SHELL, judge } from '#policy';
import type { PolicyDocument } from '#protocol';
import { bash, says, type Stack } from '#testing';
import { median, type Figure } from './figures.ts';

const CALLS = 10_000;
const CALLS_PER_STEP = 500;

const POLICY: PolicyDocument = {
  default: 'allow',
  rules: Array.from({ length: 200 }, (_, index) => ({
    name: `rule-${index}`,
    decision: index % 2 === 0 ? 'ask' : 'deny',
    ...(index % 10 === 9
      ? { tool: ['write'], path: [`**/secret-${index}/**`] }
      : { command: [`${index % 3 === 0 ? 'git' : `tool${index}`} task${index}`] }),
  })),
};

// Every command is different, so that no decision can come from a cache.
const command = (index: number): string =>
  `cd app && git task${index % 400} -n ${index} 2>/dev/null | head -3 > out/${index}.txt`;

export async function policyFigures(stack: Stack): Promise<Figure[]> {
  const policies = compilePolicies({ tenant: POLICY, baseline: null });
  const judgeTimes = Array.from({ length: 3000 }, (_, index) => {
    const call = { tool: 'bash', input: { command: command(index) }, agentId: null, shell: FRESH_SHELL };
    const start = performance.now();
    judge(call, policies, { permission: 'always_allow', grants: [] });
    return performance.now() - start;
  });

  // Fills the log with real calls. The tenant's policy denies them, so that none has to run.
  const tenant = await stack.tenant({ policy: { default: 'deny' } });
  for (let first = 0; first < CALLS; first += CALLS_PER_STEP) {
    stack.model.script(
      Array.from({ length: CALLS_PER_STEP }, (_, index) => bash(command(first + index))),
      says('Done.'),
    );
    await tenant.http.call('createRun', { body: { goal: 'Go.', wait: true } });
  }
  const start = performance.now();
  const { calls } = await tenant.http.call('replayPolicy', { body: { policy: POLICY } });
  if (calls !== CALLS) throw new Error(`${calls} calls were replayed instead of ${CALLS}`);
  return [
    median('Judging a four-part command against 200 rules', judgeTimes),
    { label: 'Replaying 10,000 different calls against 200 rules', value: performance.now() - start, unit: 'ms' },
  ];
}
