import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { realpathSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, expect } from '@jest/globals';
import WebSocket from 'ws';
import { DEVICE_SOCKET_PATH, type FromDevice, type ToDevice } from '#protocol';
import { mainOf, calls, eventually, scratchDirectory, type Http } from '#testing';

const MAIN = mainOf('cli');
const REPORT = {
  platform: 'test',
  folder: '/f',
  tools: ['bash'],
  policy: { default: 'ask', rules: [], more_rules: 0 },
};

export const on = (device: string, tool: string, input: object) => calls('device_call', { device, tool, input });
export const shellOn = (device: string, command: string) => on(device, 'bash', { command });

export async function enrol(http: Http, name: string): Promise<{ id: string; credential: string }> {
  const { token } = await http.call('createDevice', { body: { name } });
  return http.call('enrolDevice', { body: { token } });
}

/** Starts real devices, which are killed after each test, and sockets that pretend to be devices, which last for the file. */
export function useDevices() {
  const children: ChildProcess[] = [];
  const sockets: WebSocket[] = [];
  afterEach(() => {
    for (const child of children.splice(0)) child.kill('SIGKILL');
  });
  afterAll(() => {
    for (const socket of sockets) socket.terminate();
  });

  /** `paddock device ARGS`, with nothing but the given environment. A terminal is a real one, made by `script`. */
  function cli(args: string[], variables: Record<string, string>, terminal = false) {
    const command = [MAIN, 'device', ...args];
    const line = [process.execPath, ...command].map((word) => `'${word}'`).join(' ');
    const env = { PATH: process.env.PATH, HOME: scratchDirectory(), TERM: 'xterm', NO_COLOR: '1', ...variables };
    const program = terminal ? 'script' : process.execPath;
    const child = spawn(program, terminal ? ['-qec', `exec ${line}`, '/dev/null'] : command, { env, cwd: env.HOME });
    children.push(child);
    let [output, cursor] = ['', 0];
    for (const stream of [child.stdout, child.stderr])
      stream.setEncoding('utf8').on('data', (text) => (output += text));
    return {
      child,
      output: () => output,
      ended: once(child, 'close').then(() => child.exitCode),
      type: (keys: string) => child.stdin.write(keys),
      /** Waits for text that comes after the text which the last call found. */
      async shows(text: string): Promise<void> {
        await eventually(() => output.includes(text, cursor)).catch(() => undefined);
        expect(output.slice(cursor)).toContain(text);
        cursor = output.indexOf(text, cursor) + text.length;
      },
    };
  }

  return {
    cli,

    /** A device named `laptop` in a scratch folder, which also holds its policy. */
    async connect(http: Http, policy: string, { urls = [http.url], terminal = false } = {}) {
      const [folder, home] = [realpathSync(scratchDirectory()), scratchDirectory()];
      writeFileSync(join(folder, 'policy.yaml'), policy);
      const { id, token } = await http.call('createDevice', { body: { name: 'laptop' } });
      const options = { token, folder, home, policy: join(folder, 'policy.yaml'), env: 'PASSED' };
      const args = [...Object.entries(options), ...urls.map((url) => ['url', url])].map(
        (pair) => `--${pair.join('=')}`,
      );
      const variables = { PADDOCK_API_KEY: 'pdk_dummy', PASSED: 'passed on', UNNAMED: 'kept back' };
      const start = async () => {
        const device = cli(['connect', ...args], variables, terminal);
        await device.shows('Connected');
        return device;
      };
      return { id, folder, home, start, ...(await start()) };
    },

    /** Rejects if the gateway refuses the credential. */
    async play(url: string, credential: string, options: WebSocket.ClientOptions = {}) {
      const headers = { authorization: `Bearer ${credential}` };
      const socket = new WebSocket(url.replace('http', 'ws') + DEVICE_SOCKET_PATH, { headers, ...options });
      sockets.push(socket);
      const frames: ToDevice[] = [];
      socket.on('error', () => undefined).on('message', (bytes: Buffer) => frames.push(JSON.parse(bytes.toString())));
      const closed = new Promise<number>((resolve) => socket.once('close', resolve));
      const send = (event: FromDevice['event'], data: object) => socket.send(JSON.stringify({ event, data }));
      const next = async () => {
        await eventually(() => frames.length > 0);
        return frames.shift();
      };
      await once(socket, 'open');
      send('hello', REPORT);
      expect(await next()).toMatchObject({ event: 'welcome' });
      return { socket, frames, closed, send, next };
    },
  };
}
