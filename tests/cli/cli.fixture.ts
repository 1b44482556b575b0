import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, expect } from '@jest/globals';
import { eventually, mainOf, scratchDirectory, TestSession, type Stack } from '#testing';

const quote = (word: string) => `'${word.replaceAll("'", String.raw`'\''`)}'`;

/** Runs the command against `stack`. Whatever is still running is killed after each test. */
export function useCli(stack: Stack) {
  const children: ChildProcess[] = [];
  afterEach(() => children.splice(0).forEach((child) => child.kill('SIGKILL')));

  /** The built command, with nothing but the given environment. A terminal is a real one, made by `script`. */
  function cliWith(variables: Record<string, string>) {
    const cwd = scratchDirectory();
    const env = { PATH: process.env.PATH, PADDOCK_DATA_DIR: cwd, TERM: 'xterm', NO_COLOR: '1', ...variables };
    const start = (args: string[], { terminal = false } = {}) => {
      const command = [process.execPath, mainOf('cli'), ...args];
      const [program = '', ...rest] = terminal
        ? ['script', '-qec', `exec ${command.map(quote).join(' ')}`, '/dev/null']
        : command;
      const child = spawn(program, rest, { env, cwd });
      children.push(child);
      const seen = { out: '', err: '', all: '' };
      for (const [name, stream] of [
        ['out', child.stdout],
        ['err', child.stderr],
      ] as const) {
        stream.setEncoding('utf8').on('data', (text) => {
          seen[name] += text;
          seen.all += text;
        });
      }
      child.stdin.on('error', () => {});
      let cursor = 0;
      return {
        child,
        type: (keys: string) => child.stdin.write(keys),
        ended: once(child, 'close').then(([code]) => ({ code, ...seen })),
        /** Each wait goes on from where the last one stopped. */
        async shows(text: string) {
          await eventually(() => seen.all.includes(text, cursor), 30_000).catch(() => {});
          expect(seen.all.slice(cursor)).toContain(text);
          cursor = seen.all.indexOf(text, cursor) + text.length;
        },
      };
    };
    const run = (args: string[], input = '') => {
      const { child, ended } = start(args);
      child.stdin.end(input);
      return ended;
    };
    const json = async (args: string[], input?: string) => {
      const { code, out, err } = await run([...args, '--json'], input);
      expect({ code, err }).toMatchObject({ code: 0 });
      return JSON.parse(out);
    };
    return {
      start,
      run,
      json,
      cwd,
      write: (name: string, content: string | Buffer) => writeFileSync(join(cwd, name), content),
    };
  }

  async function newTenant(fields?: Parameters<Stack['tenant']>[0], variables = {}) {
    const tenant = await stack.tenant(fields);
    const cli = cliWith({
      PADDOCK_URL: tenant.http.url,
      PADDOCK_API_KEY: tenant.http.key ?? '',
      PADDOCK_OPERATOR_KEY: stack.operator.key ?? '',
      ANTHROPIC_API_KEY: stack.model.apiKey,
      ...variables,
    });
    const session = async () =>
      new TestSession(tenant.http, (await tenant.http.call('listSessions')).data[0]?.id ?? '');
    return { tenant, cli, session };
  }

  return { cliWith, newTenant };
}
