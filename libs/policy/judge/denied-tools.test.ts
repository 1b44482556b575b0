import { compilePolicies, deniesEveryCall, FRESH_SHELL, judge } from '../index.ts';

const policy = (fields, baseline = null) =>
  compilePolicies({ tenant: { default: 'allow', rules: [], ...fields }, baseline });
const rule = (decision, more) => ({ name: 'rule', decision, ...more });
const TOOLS = ['bash', 'read', 'web_fetch', 'mcp:hub/find', 'update_plan'];

test.each([
  [{ default: 'ask' }, []],
  [{ default: 'deny' }, ['bash', 'read', 'web_fetch', 'mcp:hub/find']],
  [{ default: 'deny', rules: [rule('allow', { command: ['ls'] })] }, ['read', 'web_fetch', 'mcp:hub/find']],
  [{ default: 'deny', rules: [rule('ask', { tool: ['read', 'mcp:*'] })] }, ['bash', 'web_fetch']],
  [{ rules: [rule('deny', { tool: ['web_*', 'update_plan'] })] }, ['web_fetch', 'update_plan']],
  [{ rules: [rule('deny', { tool: ['web_fetch'], host: ['a.test'] })] }, []],
  [{ rules: [rule('deny', { tool: ['bash'], except: ['ls'] })] }, []],
  [{ rules: [rule('deny', { tool: ['*'], agent: ['agent_other'] })] }, []],
])('under %j, no call of %j can run', (fields, denied) => {
  expect(TOOLS.filter((tool) => deniesEveryCall(policy(fields), tool, 'agent_1'))).toEqual(denied);
});

test('only a rule that names the plan tool applies to it', () => {
  const call = { tool: 'update_plan', input: {}, agentId: 'agent_1', shell: FRESH_SHELL };
  const decide = (policies) => judge(call, policies, { permission: 'always_allow', grants: [] }).decision;
  const closed = { default: 'deny', rules: [rule('deny', { tool: ['*'] }), rule('ask', { agent: ['agent_1'] })] };
  expect(decide(policy(closed, closed))).toBe('allow');
  expect(decide(policy({ rules: [rule('ask', { tool: ['update_plan'] })] }))).toBe('ask');
});
