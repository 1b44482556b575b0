import fc from 'fast-check';
import { checkAddress } from './check.ts';
import { privateHostProblem } from './private-hosts.ts';

// Only the pure check sees these addresses. Nothing here opens a connection or asks a name server.
const check = (url, { allow = [], answer = [] } = {}) => checkAddress(url, allow, async () => answer);
const PUBLIC = '93.184.216.34';

test.each([
  '127.0.0.1',
  '127.9.9.9',
  '0.0.0.0',
  '10.1.2.3',
  '172.16.0.1',
  '172.31.255.255',
  '192.168.1.1',
  '169.254.1.1',
  '100.64.0.1',
  '224.0.0.1',
  '240.0.0.1',
  '255.255.255.255',
  '198.18.0.1',
  '192.0.0.8',
  '2130706433',
  '0x7f000001',
  '0177.0.0.1',
  '127.1',
  '0',
  '0xa.1',
  '127.0.0.1.',
  '①②⑦.0.0.1',
  'public.example@10.0.0.1',
  '[::]',
  '[::1]',
  '[fe80::1]',
  '[fd00::1]',
  '[fec0::1]',
  '[ff02::1]',
  '[2001:db8::1]',
  '[2001::1]',
  '[::7f00:1]',
  '[::ffff:127.0.0.1]',
  '[::ffff:a00:1]',
  '[::ffff:0:a00:1]',
  '[64:ff9b::10.0.0.1]',
  '[64:ff9b:1::1]',
  '[2002:a00:1::]',
])('%s is refused, whatever a resolver says', async (host) => {
  expect(await check(`http://${host}/`, { answer: [PUBLIC] })).toMatchObject({ ok: false, cause: 'refused' });
});

test.each([PUBLIC, '172.32.0.1', '100.128.0.1', '[2606:4700::1]', `[::ffff:${PUBLIC}]`, `[64:ff9b::${PUBLIC}]`])(
  '%s is public',
  async (host) => expect(await check(`https://${host}/`)).toMatchObject({ ok: true }),
);

test('an IPv4 address gets the same verdict in every spelling', async () => {
  const octet = fc.nat(255);
  const first = fc.oneof(octet, fc.constantFrom(10, 100, 127, 169, 172, 192));
  await fc.assert(
    fc.asyncProperty(fc.tuple(first, octet, octet, octet), async (octets) => {
      const dotted = octets.join('.');
      const number = octets.reduce((sum, part) => sum * 256 + part);
      const { ok } = await check(`http://${dotted}`);
      for (const host of [number, `0x${number.toString(16)}`, `[::ffff:${dotted}]`, `[64:ff9b::${dotted}]`]) {
        expect((await check(`http://${host}`)).ok).toBe(ok);
      }
    }),
    { seed: 1 },
  );
});

test('one private address among public ones refuses the name, and the refusal says what to do', async () => {
  const refusal = await check('https://llm.example', { answer: [PUBLIC, '10.0.0.7'] });
  expect(refusal).toMatchObject({ ok: false, cause: 'refused' });
  expect(refusal.reason).toMatch(/llm\.example:443 in PADDOCK_PRIVATE_HOSTS or in the tenant's private_hosts/);
  expect(refusal.reason).not.toContain('10.0.0.7');
});

test('a name without an address is told apart from a refused one', async () => {
  const failing = () => Promise.reject(new Error('ENOTFOUND'));
  expect(await checkAddress('https://typo.example', [], failing)).toMatchObject({ cause: 'unresolved' });
  expect(await check('https://typo.example')).toMatchObject({ cause: 'unresolved' });
});

test.each(['file:///etc/hosts', 'ftp://files.example', 'no url'])('%s is refused', async (url) => {
  expect(await check(url, { answer: [PUBLIC] })).toMatchObject({ cause: 'refused' });
});

test.each([
  ['ollama', 'http://ollama:11434', true],
  ['OLLAMA', 'http://ollama.:1', true],
  ['ollama', 'http://not.ollama', false],
  ['ollama:11434', 'http://ollama:11434', true],
  ['ollama:11434', 'http://ollama:11435', false],
  ['ollama:443', 'https://ollama', true],
  ['ollama:443', 'http://ollama', false],
  ['10.0.0.0/24', 'http://ollama', true],
  ['10.0.1.0/24', 'http://ollama', false],
  ['10.0.0.7:80', 'http://ollama', true],
  ['10.0.0.0/8', 'http://[::ffff:10.1.1.1]', true],
  ['10.0.0.0/8', 'http://[fd00::1]', false],
  ['fd00::/8', 'http://[fd00::1]', true],
  ['::1', 'http://[::1]:9', true],
  ['[::1]:8', 'http://[::1]:9', false],
  ['*', 'http://ollama', false],
])('the entry %s and %s: allowed is %s', async (entry, url, ok) => {
  expect((await check(url, { allow: [entry], answer: ['10.0.0.7'] })).ok).toBe(ok);
});

test('entries are validated', () => {
  for (const entry of ['ollama', 'a.b:80', '10.0.0.1', '[::1]:80', '::1', '10.0.0.0/8', 'fd00::/8']) {
    expect(privateHostProblem(entry)).toBeNull();
  }
  for (const entry of [
    '',
    '.',
    '*',
    'http://a',
    'a:0',
    'a:70000',
    'a/b',
    '10.0.0.0/33',
    '10/8',
    'a b',
    'me@a',
    '1.2.3.4.5',
  ]) {
    expect(privateHostProblem(entry)).toContain('host:port');
  }
});
