import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { StdioConnection } from './stdio-connection.ts';

const opened = [];
afterEach(() => Promise.all(opened.splice(0).map((connection) => connection.close())));

function connectTo(command, ...args) {
  const connection = new StdioConnection(async ({ stdin, signal, onOutput }) => {
    const child = spawn(command, args, { env: { PATH: process.env.PATH } });
    signal.addEventListener('abort', () => child.kill('SIGKILL'));
    stdin.pipe(child.stdin).on('error', () => undefined);
    for (const name of ['stdout', 'stderr']) child[name].on('data', (chunk) => onOutput(chunk, name));
    return `exited with the code ${(await once(child, 'close'))[0]}`;
  });
  opened.push(connection);
  return connection;
}

const limits = (ms = 15_000) => ({ signal: AbortSignal.timeout(ms), maxBytes: 1_000_000 });

test('a server that speaks only the revision without a handshake is listed and called', async () => {
  const source = `
    import { McpServer } from '@modelcontextprotocol/server';
    import { serveStdio } from '@modelcontextprotocol/server/stdio';
    serveStdio(() => {
      const server = new McpServer({ name: 'new', version: '1' });
      server.registerTool('greet', {}, () => ({ content: [{ type: 'text', text: 'Hello' }] }));
      return server;
    }, { legacy: 'reject' });`;
  const connection = connectTo(process.execPath, '--input-type=module', '-e', source);
  const { tools } = await connection.list(limits());
  expect(await connection.call('greet', tools.get('greet'), {}, limits())).toMatchObject({
    content: [{ text: 'Hello' }],
  });
});

test.each([
  ['echo Usage; echo No token >&2; exit 2', /code 2.*"Usage".*"No token"/],
  ['exec cat /dev/zero', /more than 1000000 bytes/],
  ['exec cat /dev/zero >&2', /more than 1000000 bytes/],
  ['exec yes {}', /more than 15000 lines/],
  [`read -r line; echo '{"jsonrpc":"2.0","id":0,"result":{}}'; exec cat`, /no usable answer to initialize/],
])('the server `%s` fails with its reason', async (script, reason) => {
  await expect(connectTo('sh', '-c', script).list(limits())).rejects.toThrow(reason);
});

test("a server that is silent fails with the signal's reason", async () => {
  await expect(connectTo('sleep', '100').list(limits(20))).rejects.toMatchObject({ name: 'TimeoutError' });
});
