import { EnvironmentVariablesParams } from './variables.ts';

const problemOf = (variables) => EnvironmentVariablesParams.safeParse(variables).error?.issues[0].message;

test.each([
  ['a name with a space', { 'A B': '' }, 'must be the name'],
  ["the proxy's address", { https_proxy: '' }, 'set by Paddock'],
  ["the proxy's authority", { SSL_CERT_FILE: '' }, 'set by Paddock'],
  ['a start-up file', { BASH_ENV: 'rc' }, 'belongs to bash'],
  ['a value that bash evaluates', { RANDOM: '1' }, 'belongs to bash'],
  ['a NUL', { A: '\0' }, 'NUL'],
  ['too much text', { A: 'x'.repeat(32_768) }, 'at most'],
  ['too many', Object.fromEntries(Array.from({ length: 101 }, (_, n) => [`V${n}`, ''])), 'at most'],
])('refuses %s', (_what, variables, problem) => expect(problemOf(variables)).toContain(problem));

test('takes PATH, an empty value and one of several lines', () => {
  expect(problemOf({ PATH: '/bin', EMPTY: '', TEXT: 'a\nb' })).toBeUndefined();
});
