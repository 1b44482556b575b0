import { applyChange, changeOf, compilePolicies, FRESH_SHELL, judge, onlyReads, shellSeenBy } from '../index.ts';

const shellWith = (definitions) => ({ ...FRESH_SHELL, definitions });
const SHELL = shellWith({ 'function ls': 'ls () { rm a; }', 'alias git': 'rm', 'local GIT_ROOT': '/workspace' });
const rules = [
  { name: 'safe', decision: 'allow', command: ['ls', 'cat', 'git status', 'echo'] },
  { name: 'push', decision: 'deny', command: ['git push'] },
];
const policies = compilePolicies({ tenant: { default: 'ask', rules }, baseline: null });
const verdictOn = (command, shell) =>
  judge({ tool: 'bash', input: { command }, agentId: null, shell }, policies, {
    permission: 'always_allow',
    grants: [],
  });

test.each([
  ['cat a', SHELL, 'allow'],
  ['ls', SHELL, 'ask'],
  ['l\\s', SHELL, 'ask'],
  ['echo "$(git status)"', SHELL, 'ask'],
  ['git push', SHELL, 'deny'],
  ['timeout 1 cat a', shellWith({ 'function timeout': '' }), 'ask'],
  ['cat a', shellWith({ 'local PATH': '.' }), 'ask'],
  ['echo $((n))', shellWith({ 'local n': '1' }), 'allow'],
  ['echo $((n))', shellWith({ 'local n': 'a[$(rm a)]' }), 'ask'],
])('%s after %j: %s, also by what the log keeps', (command, shell, decision) => {
  expect(verdictOn(command, shell).decision).toBe(decision);
  expect(verdictOn(command, shellSeenBy({ command }, shell)).decision).toBe(decision);
});

test('a function or an alias does not count as the reader of that name', () => {
  expect(['ls', 'git log', 'cat a'].map((line) => onlyReads(line, SHELL))).toEqual([false, false, true]);
});

test('an approval does not hold for another value of an unexported variable', () => {
  const questionsFor = (value) => verdictOn('rm -r $dir', shellWith({ 'local dir': value })).questions;
  expect(questionsFor('build')).not.toEqual(questionsFor('/'));
});

test('the log keeps only the definitions that a call uses or changes', () => {
  expect(shellSeenBy({ command: 'cat a' }, SHELL)).toEqual(FRESH_SHELL);
  const after = shellWith({ 'function ls': 'ls () { rm a; }', 'local n': '1' });
  const change = changeOf(SHELL, after);
  expect(change.definitions).toEqual({ 'alias git': null, 'local GIT_ROOT': null, 'local n': '1' });
  expect(applyChange(SHELL, change)).toEqual(after);
  expect(applyChange(SHELL, changeOf(SHELL, FRESH_SHELL))).toStrictEqual(FRESH_SHELL);
});
