import { compilePolicies } from '#policy';
import { environmentOf, refusalToStart } from './stdio-servers.ts';

const rule = (decision) => ({ name: 'no-npx', decision, command: ['npx'] });
const server = ([command, ...args], env = {}) => ({ type: 'stdio', name: 'hub', command, args, env });

test.each([
  [['npx', '-y', 'hub'], 'deny', 'rule "no-npx" denies'],
  [['/usr/bin/env', 'A=1', 'npx', 'hub'], 'deny', 'rule "no-npx" denies'],
  [['sh', '-c', 'cd app && npx hub'], 'deny', 'rule "no-npx" denies'],
  [['sh', '-c', '$PROGRAM hub'], 'deny', 'cannot tell'],
  [['node', 'hub.js', '; npx hub'], 'deny', null],
  [['npx', '-y', 'hub'], 'ask', null],
])('%j under a rule that says %s', (argv, decision, refusal) => {
  const policies = compilePolicies({ tenant: { default: 'allow', rules: [rule(decision)] }, baseline: null });
  expect(refusalToStart(server(argv, { MODE: 'a b' }), policies, 'agent_1')).toEqual(
    refusal && expect.stringContaining(refusal),
  );
});

test("a variable can refer only to the session's own", () => {
  const withValue = (AUTH) => environmentOf(server(['hub'], { AUTH }), { KEY: 'placeholder' });
  expect(withValue('Bearer ${KEY} $KEY')).toEqual({ KEY: 'placeholder', AUTH: 'Bearer placeholder $KEY' });
  expect(() => withValue('${constructor}')).toThrow("none of the session's vaults");
});
