import { LIMITS, refusal, useSession } from '../session.fixture.ts';

const session = useSession();
const { bash, call, output } = session;

describe('bash', () => {
  test('labels empty output, merges the streams in order and gives the exit code', async () => {
    expect(await bash('true')).toEqual({ parts: expect.anything(), text: '(no output)', isError: false });
    const failed = await bash('echo a; echo b >/dev/stderr; echo c; exit 3');
    expect(failed).toMatchObject({ text: 'a\nb\nc\n[Exit code 3]', isError: true });
  });

  test('never cuts a character in half, in the result or in the live output', async () => {
    for (const letters of [0, 1, 998, 999, 1000]) {
      const live = [];
      const command = `printf '%${letters}s'; printf '😀%.0s' {1..600}`;
      expect((await bash(command, { onOutput: (text) => live.push(text) })).text).toMatch(/left out[^]*😀$/u);
      expect(live.every((text) => text.isWellFormed())).toBe(true);
    }
    expect(await output(`printf '\\xf0\\x9f'; sleep 0.05; printf '\\x98\\x80'`)).toBe('😀');
  });

  test('gives what a terminal would show, in the result and in the live output', async () => {
    let live = '';
    const command = String.raw`printf '\033[3'; sleep 0.05; printf '2mPASS\033[0m\n'; printf '\r%s%%' {1..2000}`;
    expect((await bash(command, { onOutput: (text) => (live += text) })).text).toBe('PASS\n2000%');
    expect(live).toMatch(/^PASS\n[\d%\n]+$/);
  });

  test('summarises binary output, and marks a stray NUL', async () => {
    expect(await output('head -c 8 /dev/zero')).toContain('8 bytes of binary output');
    expect(await output(`printf 'one\\0two \\\\u0000'`)).toBe('one␀two \\u0000');
  });

  test.each(['sleep 300 & echo ok', 'setsid sleep 300 & echo ok'])(
    'ends with the shell, if no job may take it over, in %j',
    async (command) => {
      expect(await bash(command)).toMatchObject({ text: expect.stringMatching(/^ok\n.*killed: \w+/), isError: false });
    },
  );

  test('stops at the time limit, which a call cannot raise past the maximum', async () => {
    const limits = { ...LIMITS, maxCommandSeconds: 1 };
    const result = await call('bash', { command: 'sleep 300 | cat', timeout_ms: 1e12 }, { limits });
    expect(result).toMatchObject({ ...refusal('Timed out after 1000 ms'), unfinished: 'unknown' });
  });

  test('keeps the output of an interrupted command', async () => {
    const stop = new AbortController();
    const result = await bash('echo begun; sleep 300', { signal: stop.signal, onOutput: () => stop.abort() });
    expect(result).toMatchObject({ text: expect.stringMatching(/^begun\n.*interrupted/), unfinished: 'unknown' });
  });

  test('waits for no pager, editor or input', async () => {
    const text = await output(`git init -q . 2>&-; git config user.name a; git config user.email a@example.com; cat
      git commit -q --allow-empty -m "$(seq 500)"; git -p log | wc -l; git commit --allow-empty`);
    expect(text).toMatch(/^504\nAborting commit due to empty commit message/);
  });

  test('bounds a flood in the result, the live output and the capture, which is outside the workspace', async () => {
    let live = '';
    const { text } = await bash('echo first; yes | head -c 5000000; echo last; yes >/dev/null &', {
      onOutput: (more) => (live += more),
    });
    expect(text).toMatch(/^first\n[^]*the first 100000 of 5000011 bytes[^]*\nlast\n.*killed/);
    expect(live.length).toBeLessThan(1100);
    expect(live).toContain('Live output stops');
    const [capture] = /\/var\/log\S+/.exec(text);
    expect(await output(`wc -c <${capture}; head -1 ${capture}; ls -A /workspace`)).toBe('100000\nfirst\n');
    expect(await output('yes & sleep 0.1')).toContain('killed');
  });

  test("bounds a session's captures in total", async () => {
    for (let floods = 0; floods < 6; floods++) await bash('seq 100000');
    expect(await output('cat /var/log/paddock/* | wc -c')).toBe('400000\n');
  });

  test('runs a command of half a megabyte, and keeps it out of the process list', async () => {
    expect(await output(`echo ${'x'.repeat(500_000)} | wc -c`)).toBe('500001\n');
    expect(await output('cat /proc/[0-9]*/cmdline | grep -ac in[v]isible # invisible')).toMatch(/^0\n/);
  });

  test.each(['', 'exit 1', 'set -eu; false', 'trap : EXIT', 'printf() { :; }; IFS=a; exec >&- 3>&-'])(
    'carries the directory and variables over %j',
    async (ending) => {
      await bash(`mkdir $'a\\n'; cd $'a\\n'; export A=$'\\'$(x)\\n' ; B=1; unset PAGER; ${ending}`);
      expect(session.shell.cwd).toBe('/workspace/a\n');
      expect(session.shell.variables).toEqual({ A: "'$(x)\n", PAGER: null });
      const next = await bash('echo "$PWD|$A|$B|${PAGER-unset}"');
      expect([next.text, next.shell]).toEqual(["/workspace/a\n|'$(x)\n|1|unset\n", undefined]);
    },
  );

  test('carries only what differs from the environment that the shell started with', async () => {
    const env = { PATH: '/image/bin:/usr/bin:/bin', KEPT: '1', CHANGED: '1', GONE: '1' };
    const sandbox = { run: (command) => session.sandbox.run({ ...command, env }), hasOutputs: async () => false };
    expect((await bash('true', { sandbox })).shell).toBeUndefined();
    await bash('CHANGED=2; unset GONE', { sandbox });
    expect(session.shell.variables).toEqual({ CHANGED: '2', GONE: null });
  });

  test('a variable that the shell is given is not carried, and stays unset once it is unset', async () => {
    const withGiven = (command) => bash(command, { shell: { ...session.shell, given: { CI: '1' } } });
    const first = await withGiven('printenv CI');
    expect([first.text, first.shell]).toEqual(['1\n', undefined]);
    await withGiven('unset CI');
    expect((await withGiven('echo ${CI-unset}')).text).toBe('unset\n');
  });

  test('carries no start-up file or oversized value, and keeps its state over exec', async () => {
    const { text } = await bash(`export KEPT=1 BIG=$(seq 20000); LONG=$BIG; MANY=($BIG)
      echo 'echo started' >~/.bashrc`);
    expect(text).toContain('not kept for the next command: BIG, MANY, LONG');
    expect(await output('exec echo replaced')).toBe('replaced\n');
    expect(await output('echo "$KEPT$BIG$LONG$MANY"')).toBe('1\n');
  });

  test("a later call's deactivate undoes a virtual environment", async () => {
    const before = await output('echo $PATH');
    await bash('python3 -m venv --without-pip .venv && source .venv/bin/activate');
    expect(await output('type -P python')).toBe('/workspace/.venv/bin/python\n');
    await bash('deactivate');
    expect(await output('echo $PATH$VIRTUAL_ENV; type -t deactivate || :')).toBe(before);
  });

  test('carries functions, aliases and arrays, and reports no change when there is none', async () => {
    await bash(`shopt -s extglob
      for n in {1..300}; do eval "f$n() { case \\$1 in +(a) | b) echo $n ;; *) : $(printf '%0500d') ;; esac; }"; done
      doc() { cat <<END
}
$1
END
      } 2>&1
      eval() { echo mine; }; alias say='echo said'; list=(a 'b c'); list[7]=d; none=()
      declare -A map=([k]=v); key='$(echo ran >&2)]'; map[$key]=w`);
    const next = await bash('f300 b; doc x; eval; say it; echo "${list[1]}|${!list[*]}|${map[k]}|${map[$key]}"');
    expect([next.text, next.shell]).toEqual(['300\n}\nx\nmine\nsaid it\nb c|0 1 7|v|w\n', undefined]);
    await bash('unset -f doc; unalias say; unset list');
    expect(await output('type -t doc say f1; echo "${list-gone}"')).toBe('function\ngone\n');
  });

  test('runs no code out of a forged report', async () => {
    const forged = [
      'function=f=f() { :; }; echo ran',
      'function=g=echo ran',
      'function=h=ls() { echo ran; }',
      'function=command_not_found_handle=command_not_found_handle() { echo ran; }',
      'function=builtin=builtin() { echo ran; }',
      'alias=if=echo ran; if',
      'local=RANDOM=a[$(echo ran >&2)]',
      ...['array=a=', 'element==b[$(echo ran >&2)]', 'element==1'],
    ];
    const { text, shell } = await bash(`printf '%s\\0' '${forged.join("' '")}' >&213`);
    expect([text, shell]).toEqual([expect.stringContaining('next command: f, g, h, a]'), undefined]);
  });

  test('runs no code out of stored variables, and they do not reach the file tools', async () => {
    await bash('echo "echo sourced" >rc');
    const variables = { RANDOM: 'a[$(echo ran >&2)]', 'A;echo ran': '', BASH_ENV: '/workspace/rc', PATH: '/none' };
    session.shell = { cwd: '/workspace', variables };
    expect(await output('echo $PATH')).toBe('/none\n');
    expect((await call('read', { file_path: 'rc' })).text).toBe('1\techo sourced');
  });

  test('never runs a command in another directory than the one it was judged for', async () => {
    expect(await output('mkdir a; cd a; rmdir ../a')).toContain('starts in /workspace');
    session.shell = { ...session.shell, cwd: '/workspace/a' };
    expect(await bash('touch ran')).toMatchObject(refusal('did not run'));
    expect(await output('pwd; ls')).toBe('/workspace\n');
  });

  test('restarts with a fresh shell', async () => {
    await bash('cd /tmp; export A=1; B=2');
    await call('bash', { restart: true });
    expect(await output('echo "$PWD$A$B"')).toBe('/workspace\n');
  });
});
