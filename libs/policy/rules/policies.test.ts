import { compilePolicies } from './policies.ts';

const open = { default: 'allow', rules: [] };
const asking = { default: 'allow', rules: [{ name: 'publishing', decision: 'ask', command: ['npm publish'] }] };

test.each([
  [open, null, null],
  [open, open, null],
  [{ ...open, terminals: false }, null, "tenant's policy forbids"],
  [asking, null, 'add "terminals: true"'],
  [{ default: 'deny', rules: [] }, null, 'add "terminals: true"'],
  [{ ...asking, terminals: true }, null, null],
  [{ ...open, terminals: true }, asking, "operator's baseline"],
  [{ ...open, terminals: false }, { ...open, terminals: true }, "tenant's policy forbids"],
])('terminals under %j and the baseline %j', (tenant, baseline, problem) => {
  expect(compilePolicies({ tenant, baseline }).terminalProblem).toEqual(problem && expect.stringContaining(problem));
});
