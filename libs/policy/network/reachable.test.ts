import { compilePolicies, reachableHosts, REGISTRIES } from '../index.ts';

const policy = (fields) => compilePolicies({ tenant: { default: 'allow', rules: [], ...fields }, baseline: null });
const limited = (allowed_hosts, more?) => ({ type: 'limited', allowed_hosts, ...more });

test.each([
  [{ type: 'unrestricted' }, { blocked_hosts: ['a.test'] }, { anyHost: true }],
  [{ type: 'unrestricted' }, { blocked_hosts: ['*'] }, {}],
  [
    { type: 'unrestricted' },
    { allowed_hosts: ['*.a.test', 'pypi.org'] },
    { hosts: ['*.a.test'], registries: ['pypi.org'] },
  ],
  [limited(['a.test:8443', 'b.test']), { blocked_hosts: ['b.test'] }, { hosts: ['a.test:8443'] }],
  [limited(['*.a.test']), { allowed_hosts: ['api.a.test', 'b.test'] }, { hosts: ['api.a.test'] }],
  [limited([], { allow_package_managers: true }), {}, { registries: REGISTRIES }],
  [limited([], { allow_mcp_servers: true }), {}, { hosts: ['hub.test'] }],
  [limited([]), {}, {}],
])('lists what the environment %j can reach under the policy %j', (networking, network, reached) => {
  const found = reachableHosts(networking, policy({ network }), [{ url: 'https://hub.test/mcp' }]);
  expect(found).toEqual({ anyHost: false, hosts: [], registries: [], ...reached });
});
