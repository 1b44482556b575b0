import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { request, type IncomingMessage, type OutgoingHttpHeaders } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { WebSocket } from 'ws';
import { eventually, says, type Stack, type TestSession, type TestTenant } from '#testing';
import { background } from '../jobs/jobs.fixture.ts';

/** The settings of a runner whose sandboxes have this Node at /opt/node, and the project's packages. */
export const MOUNTS = {
  PADDOCK_SANDBOX_MOUNTS: `${process.execPath}:/opt/node,${process.cwd()}/node_modules:/opt/node_modules`,
};

/** Starts a session that runs this command as a job, and waits until the ports are listening. */
export async function serving(
  stack: Stack,
  tenant: TestTenant,
  command: string,
  ports: number[],
): Promise<TestSession> {
  stack.model.script(background(command));
  stack.model.respond(() => says('It is running.'));
  const session = await tenant.start('Start the server.');
  await session.ended();
  await eventually(async () => {
    const { data } = await session.http.call('listPorts', { params: session.params });
    return ports.every((wanted) => data.some(({ port }) => port === wanted));
  });
  return session;
}

export function startApp(stack: Stack, tenant: TestTenant): Promise<TestSession> {
  const source = readFileSync('tests/previews/app.fixture.js', 'utf8');
  return serving(stack, tenant, `cat > /tmp/app.mjs <<'END'\n${source}END\n/opt/node /tmp/app.mjs`, [3000, 3001, 3002]);
}

export async function linkTo({ http, params }: Pick<TestSession, 'http' | 'params'>, port: number, more?: object) {
  return (await http.call('createPreview', { params, body: { port, ...more } })).url;
}

interface RequestOptions {
  method?: string;
  path?: string;
  headers?: OutgoingHttpHeaders;
}

/** Node does not resolve names under localhost as browsers do, so this dials the gateway and names the preview in Host. */
export function send(gateway: string, link: string, { headers, ...options }: RequestOptions = {}) {
  return request(gateway, { ...options, agent: false, headers: { host: new URL(link).host, ...headers } });
}

export async function visit(gateway: string, link: string, options?: RequestOptions, body?: Buffer) {
  const [reply] = (await once(send(gateway, link, options).end(body), 'response')) as [IncomingMessage];
  const bytes = await buffer(reply);
  return { status: reply.statusCode, headers: reply.headers, bytes, text: bytes.toString() };
}

export async function socketTo(gateway: string, link: string, path = '/'): Promise<WebSocket> {
  const { host, origin } = new URL(link);
  const socket = new WebSocket(gateway.replace('http', 'ws') + path, { headers: { host }, origin });
  await once(socket, 'open');
  return socket;
}
