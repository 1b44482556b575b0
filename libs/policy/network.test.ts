import { compilePolicies, FRESH_SHELL, networkProblem, pushesIn, restrictsPush } from './index.ts';

const policy = (fields = {}) => compilePolicies({ tenant: { default: 'allow', rules: [], ...fields }, baseline: null });
const limited = (fields) => ({
  type: 'limited',
  allowed_hosts: [],
  allow_package_managers: false,
  allow_mcp_servers: false,
  ...fields,
});

test.each([
  ['https://API.example.com.:8443', { allowed_hosts: ['*.example.com'] }, true],
  ['https://example.com', { allowed_hosts: ['*.example.com'] }, false],
  ['https://example.com', { allowed_hosts: ['example.com:443'] }, true],
  ['http://example.com', { allowed_hosts: ['example.com:443'] }, false],
  ['https://pypi.org', { allow_package_managers: true }, true],
  ['https://pypi.org:22', { allow_package_managers: true }, false],
  ['https://pypi.org.example.com', { allow_package_managers: true }, false],
  ['https://pypi.org', { allow_mcp_servers: true }, false],
  ['https://mcp.example.com', { allow_mcp_servers: true }, true],
  ['https://mcp.example.com:8443', { allow_mcp_servers: true }, false],
  ['https://mcp.example.com', { allow_package_managers: true }, false],
])('%s under %j is allowed: %s', (url, fields, allowed) => {
  expect(networkProblem(url, limited(fields), policy(), [{ url: 'https://mcp.example.com/v1' }]) === null).toBe(
    allowed,
  );
});

test("the policy's ceiling is over the registries too", () => {
  const ceiling = policy({ network: { blocked_hosts: ['pypi.org'] } });
  expect(networkProblem('https://pypi.org', limited({ allow_package_managers: true }), ceiling)).toMatch(
    /blocked_hosts/,
  );
});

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
