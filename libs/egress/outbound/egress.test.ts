import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { AddressError, Egress } from '../index.ts';

const opened = [];
afterEach(() => Promise.all(opened.splice(0).map((close) => close())));

async function listen(answer = (_request, response) => response.end('hello')) {
  const listener = { seen: [], connections: 0 };
  const server = createServer((request, response) => {
    void text(request).then((body) => {
      listener.seen.push({ method: request.method, headers: request.headers, body });
      answer(request, response);
    });
  }).on('connection', () => listener.connections++);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  opened.push(() => server.close().closeAllConnections());
  const { port } = server.address();
  return Object.assign(listener, { port, host: `127.0.0.1:${port}`, url: `http://127.0.0.1:${port}` });
}

const redirecting = (status, location) =>
  listen((_request, response) => response.writeHead(status, { location }).end());

function egress(options = {}) {
  const made = new Egress({ privateHosts: [], resolve: async () => [], ...options });
  opened.push(() => made.close());
  return made;
}

test('a listener that is not listed never sees a connection', async () => {
  const listener = await listen();
  const refusal = await egress()
    .fetchFor([])(listener.url)
    .catch((error) => error);
  expect(refusal).toBeInstanceOf(AddressError);
  expect(refusal.message).toContain(`${listener.host} in PADDOCK_PRIVATE_HOSTS`);
  expect(listener.connections).toBe(0);
});

test('the connection goes to the address that was checked, with no second look-up', async () => {
  const listener = await listen();
  const asked = [];
  const resolve = async (host) => (asked.push(host) === 1 ? ['127.0.0.1'] : []);
  const response = await egress({ resolve, privateHosts: [listener.host] }).fetchFor([])(
    `http://llm.test:${listener.port}`,
  );
  expect(await response.text()).toBe('hello');
  expect(asked).toEqual(['llm.test']);
  expect(listener.seen[0].headers.host).toBe(`llm.test:${listener.port}`);
});

test("connections are kept alive, and another tenant's request never reuses one", async () => {
  const listener = await listen();
  const shared = egress();
  for (let count = 0; count < 6; count++) await (await shared.fetchFor([listener.host])(listener.url)).text();
  expect(listener.connections).toBeLessThan(3);
  await expect(shared.fetchFor([])(listener.url)).rejects.toThrow(AddressError);
  expect(listener.seen).toHaveLength(6);
});

test('a redirect is checked like the first address', async () => {
  const hidden = await listen();
  const front = await redirecting(302, hidden.url);
  await expect(egress().fetchFor([front.host])(front.url)).rejects.toThrow(hidden.host);
  expect(hidden.connections).toBe(0);
});

test('credentials follow a redirect within their origin and no further', async () => {
  const other = await listen();
  const front = await listen((request, response) =>
    response.writeHead(307, { location: request.url === '/' ? '/moved' : other.url }).end(),
  );
  const headers = { authorization: 'Bearer secret', 'x-api-key': 'secret', cookie: 'a=secret', accept: 'text/plain' };
  await egress().fetchFor([front.host, other.host])(new Request(front.url, { method: 'POST', headers, body: 'hi' }));
  expect(front.seen[1].headers).toMatchObject(headers);
  expect(other.seen).toMatchObject([{ method: 'POST', body: 'hi', headers: { accept: 'text/plain' } }]);
  expect(JSON.stringify(other.seen)).not.toContain('secret');
});

test('a 303 turns a POST into a GET, unless the caller handles redirects', async () => {
  const other = await listen();
  const front = await redirecting(303, other.url);
  const fetch = egress().fetchFor([front.host, other.host]);
  expect((await fetch(front.url, { redirect: 'manual' })).status).toBe(303);
  await fetch(front.url, { method: 'POST', body: 'hi' });
  expect(other.seen).toMatchObject([{ method: 'GET', body: '' }]);
});

test('redirects end, and lead only to http or https', async () => {
  const loop = await redirecting(302, '/');
  const odd = await redirecting(302, 'data:,hello');
  const fetch = egress().fetchFor([loop.host, odd.host]);
  await expect(fetch(loop.url)).rejects.toThrow('more than 5 times');
  await expect(fetch(odd.url)).rejects.toThrow('data: URL');
});

test('proxy variables are ignored', async () => {
  const [proxy, listener] = [await listen(), await listen()];
  const before = process.env;
  opened.push(() => (process.env = before));
  process.env = { http_proxy: proxy.url, HTTP_PROXY: proxy.url, NODE_USE_ENV_PROXY: '1' };
  await egress().fetchFor([listener.host, proxy.host])(listener.url);
  expect([proxy.connections, listener.seen.length]).toEqual([0, 1]);
});
