import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import { compilePolicies, FRESH_SHELL, judge } from '../index.ts';
import { quote } from './word.ts';

const SEED = 20_260_101;
const DENY = { name: 'no-launch', decision: 'deny', command: ['rocket launch'] };

function decide(command, tenant = { default: 'allow', rules: [DENY] }, grants = []) {
  const call = { tool: 'bash', input: { command }, agentId: null, shell: FRESH_SHELL };
  return judge(call, compilePolicies({ tenant, baseline: null }), { permission: 'always_allow', grants }).decision;
}

const SPELLED_OUT = [
  'rocket launch',
  '"rocket" la\'un\'ch now',
  "ro\\cket $'\\x6caunch'",
  'A=1 rocket -v launch',
  './bin/rocket launch',
  'env -u A B=1 timeout -s KILL 50 nice -n1 rocket launch',
  "env -S 'rocket launch'",
  'command rocket launch',
  'echo a | xargs rocket launch',
  'find . -maxdepth 0 -exec rocket launch \\;',
];
const COMPUTED = [
  'a=launch; rocket $a',
  'a="rocket launch"; $a',
  '{rocket,launch}',
  'rocket la{u,}nch',
  'rocket launc?',
  'echo launch | xargs rocket',
  'r() { rocket "$@"; }; r launch',
  "a='b[$(rocket launch)]'; : $((a))",
  "a='b[$(rocket launch)]'; [[ $a -eq 0 ]]",
  "a='b[$(rocket launch)]'; : ${!a}",
  "declare -a 'a=($(rocket launch))'",
  "read 'b[$(rocket launch)]' <<< 1",
  'OLDPWD=launch; rocket ~-',
  'a[(]$(rocket launch){ ]=1',
  ": <<E\n${unset:-'$(rocket launch)'}\\\nE\n",
  "o=-v; test $o 'b[$(rocket launch)]'",
  'BASH_ENV=<(echo rocket launch) bash -c :',
  'e=-exec; find . -maxdepth 0 "$e" rocket launch \\;',
  'end=";"; find . -maxdepth 0 -exec echo "$end" -exec rocket launch \\;',
  ': "${unset:-$\'`rocket launch`\'}"',
];
const HARMLESS = ['rocket check', 'echo rocket launch', ": 'rocket launch'"];

const NESTS = [
  (code) => `true && {\n${code}\n}`,
  (code) => `false || (\n${code}\n)`,
  (code) => `true | {\n${code}\n} | cat`,
  (code) => `{\n${code}\n} & wait`,
  (code) => `! time {\n${code}\n} 2>&1`,
  (code) => `if\n${code}\nthen :; fi`,
  (code) => `if false; then :; elif true; then\n${code}\nfi`,
  (code) => `for i in 1; do\n${code}\ndone`,
  (code) => `for ((;;)); do\n${code}\nbreak; done`,
  (code) => `until\n${code}\ntrue; do :; done`,
  (code) => `case a in (b) ;; (a)\n${code}\n;; esac`,
  (code, n) => `f${n}() {\n${code}\n}; f${n}`,
  (code) => `echo "$(\n${code}\n)"`,
  (code) => `echo \`${code.replaceAll(/[\\`$]/g, '\\$&')}\``,
  (code) => `v=$(\n${code}\n)`,
  (code) => `v=(a $(\n${code}\n))`,
  (code) => `: "\${unset:-$(\n${code}\n)}"`,
  (code) => `: \${PWD/a/$(\n${code}\n)}`,
  (code) => `: $(( $(\n${code}\n) + 1 ))`,
  (code) => `[[ -n $(\n${code}\n) ]]`,
  (code) => `cat <(\n${code}\n)`,
  (code) => `cat <<< "$(\n${code}\n)"`,
  (code, n) => `cat <<E${n}\n$(\n${code}\n)\nE${n}`,
  (code, n) => `bash <<'E${n}'\n${code}\nE${n}`,
  (code, n) => `bash <<E${n}\n${code.replaceAll(/[\\`$]/g, '\\$&')}\nE${n}`,
  (code) => `bash -c ${quote(code)}`,
  (code) => `timeout 50 bash -uc -- "${code.replaceAll(/[\\`$"]/g, '\\$&')}"`,
  (code) => `eval ${quote(code)}`,
  (code) => `(trap ${quote(code)} EXIT)`,
];
const OTHER_NESTS = [
  (code) => `sh -c ${quote(code)}`,
  (code) => `echo ${quote(code)} | bash`,
  (code) => `. <(echo ${quote(code)})`,
  (code) => `echo ${quote(code)}`,
  (code, n) => `cat <<'E${n}'\n${code}\nE${n}`,
];

const nested = (commands, nests, maxLength) =>
  fc
    .tuple(fc.constantFrom(...commands), fc.array(fc.constantFrom(...nests), { maxLength }))
    .map(([command, around]) => around.reduce((code, nest, n) => nest(code, n), command));
const anyLine = nested([...SPELLED_OUT, ...COMPUTED, ...HARMLESS], [...NESTS, ...OTHER_NESTS], 3);

test('a denied command is denied in any nesting of shell constructs', () => {
  fc.assert(
    fc.property(nested(SPELLED_OUT, NESTS, 5), (line) => decide(line) === 'deny'),
    { seed: SEED, numRuns: 1500 },
  );
});

test('a harmless command is allowed in any nesting of shell constructs', () => {
  fc.assert(
    fc.property(nested(HARMLESS, NESTS, 1), (line) => decide(line) === 'allow'),
    { seed: SEED, numRuns: 300 },
  );
});

test('adding a deny rule never loosens a decision', () => {
  const commands = fc.subarray(['rocket', 'rocket launch', 'rocket -v', 'echo', 'cat', 'bash', 'true'], {
    minLength: 1,
  });
  const matcher = fc.oneof(
    fc.record({ command: commands, except: commands }, { requiredKeys: ['command'] }),
    fc.constantFrom({ tool: ['bash'] }, { tool: ['write'] }, { path: ['**'] }, { host: ['*'] }),
  );
  const decisions = ['allow', 'ask', 'deny'];
  const decision = fc.constantFrom(...decisions);
  const rule = fc.tuple(decision, matcher).map(([decision, matches]) => ({ name: 'rule', decision, ...matches }));
  const policy = fc.record({ default: decision, rules: fc.array(rule, { maxLength: 4 }) });
  const grants = fc.array(
    commands.map((commands) => ({ id: 'g', authority: 'anyone', covers: { commands, exact_commands: [], tools: [] } })),
    { maxLength: 1 },
  );
  fc.assert(
    fc.property(anyLine, policy, matcher, grants, (line, before, added, granted) => {
      const after = { ...before, rules: [{ name: 'added', decision: 'deny', ...added }, ...before.rules] };
      return decisions.indexOf(decide(line, after, granted)) >= decisions.indexOf(decide(line, before, granted));
    }),
    { seed: SEED, numRuns: 1500 },
  );
});

test('a policy that restricts nothing allows any mix of shell syntax', () => {
  const tokens = '$( ) ` " \' \\ ${ } (( )) [[ ]] << < > | & ; \n if do a= eval cd env -c sh *'.split(' ');
  const jumble = fc.array(fc.constantFrom(...tokens, ' ', ' '), { maxLength: 30, size: 'max' });
  fc.assert(
    fc.property(jumble, (pieces) => decide(pieces.join(''), { default: 'allow', rules: [] }) === 'allow'),
    { seed: SEED, numRuns: 2000 },
  );
});

test('whenever real bash runs the denied command, the line was not allowed', () => {
  const folder = mkdtempSync(join(tmpdir(), 'paddock-policy-'));
  try {
    mkdirSync(join(folder, 'bin'));
    const standIn = '#!/bin/sh\n[ "$1" = -v ] && shift\n[ "$1" = launch ] && : > "$MARK"\nexit 0\n';
    writeFileSync(join(folder, 'bin/rocket'), standIn, { mode: 0o755 });
    writeFileSync(join(folder, 'launch'), '');
    const launches = (line, index) => {
      const env = { PATH: `${folder}/bin:/usr/bin:/bin`, HOME: folder, MARK: join(folder, `ran-${index}`) };
      execFileSync('bash', ['-c', 'bash -c "$0"; true', line], { cwd: folder, env, stdio: ['ignore', 'pipe', 'pipe'] });
      return existsSync(env.MARK);
    };
    const plain = [...SPELLED_OUT, ...COMPUTED, ...NESTS.map((nest) => nest('rocket launch', 0))];
    const ran = [...plain, ...HARMLESS, ...fc.sample(anyLine, { seed: SEED, numRuns: 250 })].filter(launches);
    expect(ran).toEqual(expect.arrayContaining(plain));
    expect(ran).not.toContain('rocket check');
    expect(ran.length).toBeGreaterThan(200);
    expect(ran.filter((line) => decide(line) === 'allow')).toEqual([]);
  } finally {
    rmSync(folder, { recursive: true });
  }
});

const LISTED = {
  default: 'ask',
  rules: [
    { name: 'look', decision: 'allow', command: ['cat', 'echo', 'head', 'read', 'test', 'let', 'declare'] },
    { name: 'read', decision: 'allow', tool: ['read'] },
  ],
};

test.each([
  'echo $(( $(cat data) ))',
  'n=$(cat data); echo $((n + 1))',
  'read -r n < data; [[ $n -eq 1 ]]',
  'n=$(cat data); echo ${!n}',
  'n=$(cat data); let n',
  'declare -i n="$(cat data)"',
  'test -v "$(cat data)"',
  "bash <<'EOF'\nread -n 2\n# echo ran >&2\nEOF",
])('%j has bash run code that is in no command, so a list of allowed commands does not allow it', (line) => {
  const cwd = mkdtempSync(join(tmpdir(), 'paddock-policy-'));
  try {
    writeFileSync(join(cwd, 'data'), 'a[$(echo ran >&2)]\n');
    const { stderr } = spawnSync('bash', ['-c', line], { cwd, env: { PATH: '/usr/bin:/bin' }, encoding: 'utf8' });
    expect(stderr).toMatch(/^ran$/m);
    expect(decide(line, LISTED)).toBe('ask');
  } finally {
    rmSync(cwd, { recursive: true });
  }
});

test.each(['echo $((1 + 2)) "$(cat data)"', 'n=1; echo $((n + 1))', 'test -n "$(cat data)"'])(
  '%j is allowed by that list',
  (line) => {
    expect(decide(line, LISTED)).toBe('allow');
  },
);
