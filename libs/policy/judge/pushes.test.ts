import { compilePolicies, FRESH_SHELL, pushesIn, restrictsPush } from '../index.ts';

const policy = (fields) => compilePolicies({ tenant: { default: 'allow', rules: [], ...fields }, baseline: null });
const rule = (decision, command, more = {}) => ({ rules: [{ name: 'rule', decision, command: [command], ...more }] });

test.each([
  [{}, false],
  [rule('ask', 'rm'), false],
  [rule('ask', 'git push', { agent: ['another'] }), false],
  [{ default: 'ask', ...rule('allow', 'git push') }, false],
  [{ default: 'ask', ...rule('allow', 'git push origin topic') }, true],
  [rule('deny', 'git push --force'), true],
  [rule('ask', 'git push origin main'), true],
  [rule('ask', 'git'), true],
])('%j restricts pushes: %s', (fields, restricted) => {
  expect(restrictsPush(policy(fields), 'agent', 'always_allow')).toBe(restricted);
});

test('only what a rule on git push would match counts as a push', () => {
  for (const line of ['./push.sh', 'echo git push', 'git stash push', 'git $verb # push', 'eval "$push"']) {
    expect(pushesIn(line, FRESH_SHELL)).toEqual([]);
  }
  expect(pushesIn('cd app && timeout 9 git push origin; git push "$remote"', FRESH_SHELL)).toEqual([
    { args: ['push', 'origin'], directory: '/workspace/app', prepared: false },
    { args: null, directory: null, prepared: true },
  ]);
});
