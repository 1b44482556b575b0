import { byteScrubber, textScrubber } from './scrubbers.ts';

const hide = (value, text) => textScrubber([{ value, placeholder: 'X' }]).apply(text);
const SECRET = ` k3y+/="é <&'>9z `;

test.each([
  ['trimmed', `k3y+/="é <&'>9z`],
  ["in Python's JSON", String.raw`k3y+/=\"\u00e9 <&'>9z`],
  ["in PHP's JSON", String.raw`k3y+\/=\"\u00e9 <&'>9z`],
  ["in Go's JSON", String.raw`k3y+/=\"é \u003c\u0026'\u003e9z`],
  ["in .NET's JSON", String.raw`k3y\u002B/=\u0022\u00E9 \u003C\u0026\u0027\u003E9z`],
  ['in JSON within JSON', String.raw`k3y+/=\\\"é <&'>9z`],
  ['read as Latin-1', `k3y+/="Ã© <&'>9z`],
  ['in a form', 'k3y%2B%2F%3D%22%C3%A9+%3C%26%27%3E9z'],
  ["in Python's quote", 'k3y%2B/%3D%22%C3%A9%20%3C%26%27%3E9z'],
  ['in HTML', 'k3y+/=&quot;é &lt;&amp;&#x27;&gt;9z'],
  ['in hex', Buffer.from(SECRET.trim()).toString('hex')],
])('a secret is found %s', (_how, form) => {
  expect(hide(SECRET, `(${form})`)).toBe('(X)');
  const bytes = byteScrubber([{ value: SECRET, placeholder: 'X' }]).bytes(Buffer.from(`(${form})`));
  expect(bytes.toString()).toBe('(X)');
});

test.each(['', 'a', 'ab'])('a secret is found in base64 after %j', (before) => {
  for (const encoding of ['base64', 'base64url']) {
    const text = Buffer.from(`${before}tok~~~???en-1234567!`).toString(encoding);
    expect(hide('tok~~~???en-1234567', text)).toMatch(/^.{0,3}X.{0,5}$/);
  }
});

test.each(['Bearer hunter2hunter2', 'me:hunter2hunter2', `Basic ${btoa('me:hunter2hunter2')}`])(
  'of %j, the part that a server would quote is found',
  (secret) => expect(hide(secret, 'me and hunter2hunter2')).toBe('me and X'),
);

test('a secret of the greatest length is found, and one of spaces hides nothing', () => {
  const long = 'é/'.repeat(8192);
  expect(hide(long, `(${encodeURIComponent(long)})`)).toBe('(X)');
  expect(hide('  ', 'a  b')).toBe('a  b');
});

test('bytes that were cut off within a secret lose its start', () => {
  const scrubber = byteScrubber([{ value: 'token-1234567', placeholder: 'X' }]);
  expect(scrubber.bytes(Buffer.from('token-1234567, token-123'), false).toString()).toBe('X, ');
});
