import { compilePolicies, networkProblem } from '../index.ts';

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

test("the policy's host lists apply to the registries too", () => {
  const ceiling = policy({ network: { blocked_hosts: ['pypi.org'] } });
  expect(networkProblem('https://pypi.org', limited({ allow_package_managers: true }), ceiling)).toMatch(
    /blocked_hosts/,
  );
});
