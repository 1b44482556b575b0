import { compilePolicies } from '#policy';
import { rulesFor } from './rules.ts';

const GIT = new URL('https://git.example.com');

function rules(access = {}, grant = {}) {
  const facts = {
    networking: { type: 'unrestricted' },
    policies: compilePolicies({ tenant: { default: 'allow', rules: [] }, baseline: null }),
    mcpServers: [],
    privateHosts: [],
    credentials: [],
    repositories: [{ url: 'https://git.example.com/acme/shop', token: () => 'token' }],
    readOnly: false,
    restrictsPush: false,
  };
  return rulesFor({ ...facts, ...access }, { readOnly: false, openHosts: [], pushes: false, ...grant });
}

test.each([
  ['GET https://git.example.com /acme/shop/info/refs?service=git-upload-pack', true],
  ['POST https://git.example.com /acme/shop.git/git-receive-pack', true],
  ['GET https://git.example.com /acme/shop', false],
  ['DELETE https://git.example.com /acme/shop/git-upload-pack', false],
  ['POST https://git.example.com /acme/shop-2/git-upload-pack', false],
  ['POST https://git.example.com /acme/shop/sub/git-upload-pack', false],
  ['POST https://git.example.com /acme/shop/../other/git-upload-pack', false],
  ['POST https://git.example.com /api/repos?x=/acme/shop/git-upload-pack', false],
  ['POST https://git.example.com:8443 /acme/shop/git-upload-pack', false],
  ['POST http://git.example.com /acme/shop/git-upload-pack', false],
  ['POST https://example.com /acme/shop/git-upload-pack', false],
])('%s gets the token: %s', (request, given) => {
  const [method, origin, target] = request.split(' ');
  expect(rules().authorize(new URL(origin), method, target).login).toBe(given ? 'x-access-token:token' : undefined);
});

test.each(['/any/git-receive-pack', '/any/info/refs?a=b&service=git-receive-pack', '/any/git%2Dreceive-pack'])(
  '%s is a push',
  (target) => {
    const reasonUnder = (access, grant?) => rules(access, grant).authorize(GIT, 'POST', target).reason;
    expect(reasonUnder({ restrictsPush: true })).toContain('restricts git push');
    expect(reasonUnder({}, { readOnly: true, pushes: true })).toContain('read-only');
    expect([reasonUnder({}), reasonUnder({ restrictsPush: true }, { pushes: true })]).toEqual([undefined, undefined]);
  },
);

test("a call's grant does not hold while a terminal is open", () => {
  const other = new URL('https://example.com');
  const access = { restrictsPush: true, networking: { type: 'limited', allowed_hosts: [] } };
  const reasonsWith = (hasTerminal) => {
    const granted = rules({ ...access, hasTerminal }, { pushes: true, openHosts: [other.host] });
    return [granted.authorize(GIT, 'POST', '/acme/shop/git-receive-pack').reason, granted.denialOf(other)?.reason];
  };
  expect(reasonsWith(false)).toEqual([undefined, undefined]);
  expect(reasonsWith(true)).toEqual([expect.stringContaining('terminal'), expect.stringContaining('terminal')]);
});

test('a repository does not lift the ceiling', () => {
  const policies = compilePolicies({
    tenant: { default: 'allow', rules: [], network: { blocked_hosts: [GIT.host] } },
    baseline: null,
  });
  expect(rules({ policies }).denialOf(GIT)).toEqual({
    cause: 'ceiling',
    reason: expect.stringContaining('blocked_hosts'),
  });
});

test('TLS is intercepted only where requests have to be read', () => {
  const hosts = [GIT.host, 'example.com', 'pypi.org'];
  const read = (access) => hosts.filter((host) => rules(access).intercepts(new URL(`https://${host}`)));
  expect(read({})).toEqual([GIT.host]);
  expect(read({ restrictsPush: true })).toEqual([GIT.host, 'example.com']);
});
