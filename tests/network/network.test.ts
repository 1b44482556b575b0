import { bash, calls, eventually, MODEL_ID, pngOf, says } from '#testing';
import { after, background, signal } from '../jobs/jobs.fixture.ts';
import { environmentFor, limitedTo, SITES, turnOf, useSites } from './network.fixture.ts';
import { allowing, put } from '../approvals/policy.fixture.ts';
import { officialClient, useStack } from '../fixtures/stack.fixture.ts';

const stack = useStack();
const site = useSites();

const redirectTo = (location) => site((_request, response) => response.writeHead(302, { location }).end());
const neverEnding = () => site((_request, response) => response.write('open\n'));
const webFetch = (url) => calls('web_fetch', { url });
const escalating = (command, ...hosts) =>
  calls('bash', { escalate: { hosts, justification: 'The task needs it.' }, command });

async function reaching(sites, fields = {}) {
  const tenant = await stack.tenant({ quotas: { private_hosts: [SITES] } });
  const environment_id = await environmentFor(tenant, ...sites);
  return { tenant, environment_id, session: await tenant.session({ environment_id, ...fields }) };
}

describe('the proxy', () => {
  test('a host that is not allowed receives no connection, directly or through a redirect', async () => {
    const barred = await site();
    const [allowed, redirecting] = [await site(), await redirectTo(barred.url)];
    const { session } = await reaching([allowed, redirecting]);
    const [reached, direct, redirected, around, fetched] = await turnOf(stack, session, [
      bash(`curl -sS ${allowed.url}; curl -sSp ${allowed.url}`),
      bash(`curl -s https://${barred.host}; curl -s https://${barred.host}`),
      bash(`curl -sSL ${redirecting.url}`),
      bash(`curl -sS --noproxy '*' ${barred.url}`),
      webFetch(redirecting.url),
    ]);

    expect(barred.sockets).toEqual([]);
    expect(reached).toBe('hello\nhello\n');
    const reason = `The session's environment does not allow ${barred.host}`;
    expect(direct).toContain(`[Blocked from ${barred.host}: ${reason}`);
    expect(direct).toContain(`"escalate": {"hosts": ["${barred.host}"]`);
    expect(redirected).toContain(`Blocked by Paddock: ${reason}`);
    expect(around).toContain('Exit code 7');
    expect(fetched).toContain(`redirects to ${barred.url}/, which is blocked. ${reason}`);

    const events = await session.events();
    const blocks = events.filter(({ type }) => type === 'network.blocked');
    expect(blocks.map(({ host, port }) => `${host}:${port}`)).toEqual(Array(3).fill(barred.host));
    for (const block of blocks) {
      expect(events[events.indexOf(block) + 1]).toMatchObject({
        type: 'agent.tool_result',
        tool_use_id: block.tool_use_id,
      });
    }
  });

  test('an unrestricted environment is still under the address check and the ceiling, and its blocks are bounded', async () => {
    const [open, unlisted, barred] = [await site(), await site(), await site()];
    const tenant = await stack.tenant({ quotas: { private_hosts: [open.host, barred.host] } });
    await put(tenant, { network: { blocked_hosts: [barred.address, '*.test'] } });
    const config = { type: 'cloud', networking: { type: 'unrestricted' } };
    const { id } = await tenant.http.call('createEnvironment', { body: { name: 'Open', config } });
    const session = await tenant.session({ environment_id: id });
    const [result, flood] = await turnOf(stack, session, [
      bash(`curl -sp ${open.url} ${unlisted.url} ${barred.url}`),
      bash(`curl -s 'https://host[1-30].test'`),
    ]);

    expect(result).toMatch(/^hello\n.*PADDOCK_PRIVATE_HOSTS.*network\.blocked_hosts/s);
    expect(result).not.toContain('escalate');
    expect([unlisted.sockets, barred.sockets]).toEqual([[], []]);
    expect(flood).toContain('More connections were refused than are listed');
    expect(await session.events('network.blocked')).toHaveLength(2 + 10);
  });

  test("a loopback name is the sandbox's own, unless the environment names it", async () => {
    const local = await site(undefined, { address: '127.0.0.1' });
    const { port } = new URL(local.url);
    const tenant = await stack.tenant({ quotas: { private_hosts: [`127.0.0.1:${port}`] } });
    const fetched = async (...sites) => {
      const session = await tenant.session({ environment_id: await environmentFor(tenant, ...sites) });
      return turnOf(stack, session, [bash(`curl -s 127.0.0.1:${port}`), bash(`curl -s localhost:${port}`)]);
    };
    const own = expect.stringContaining('Exit code 7');
    expect(await fetched()).toEqual([own, own]);
    expect(await fetched(local)).toEqual(['hello\n', own]);
  });

  test('a sandbox has a bounded number of connections, and is told so', async () => {
    const { session } = await reaching([]);
    const crowd = 'for _ in {1..256}; do exec {fd}<>/dev/tcp/127.0.0.1/${https_proxy##*:}; done';
    const [result] = await turnOf(stack, session, bash(`${crowd}; for _ in 1 2 3; do curl -s https://any.test; done`));
    expect(result).toContain('256 connections open at once (PADDOCK_MAX_SANDBOX_CONNECTIONS)');
  });

  test("a change of the environment cuts a job's connection between turns, and its next one is logged", async () => {
    const feed = await neverEnding();
    const { tenant, environment_id: id } = await reaching([feed]);
    const agent = await tenant.agent({ paddock: { tools: ['jobs'] } });
    const session = await tenant.session({ environment_id: id, agent });
    const job = `${after('go')}; curl -sp ${feed.url}; curl -s ${feed.url}`;
    await turnOf(stack, session, background(job));
    stack.model.script(says('It was cut off.'));
    signal(stack, tenant, session, 'go');
    await eventually(() => feed.seen.length === 1);

    await tenant.http.call('updateEnvironment', { params: { id }, body: { config: limitedTo() } });
    expect(await session.next('network.blocked')).toMatchObject({ host: feed.address, tool_use_id: null });
    await session.ended();
    expect(feed.sockets).toHaveLength(1);
  });
});

describe('an escalation', () => {
  test('is refused without asking anyone if no call was blocked, if the command has changed, or if it is a repeat', async () => {
    const [barred, other] = [await site(), await site()];
    const { session } = await reaching([]);
    const command = `curl -sp ${barred.url} ${other.url}`;
    const escalated = escalating(command, barred.host);
    const steps = [
      escalated,
      bash(command),
      escalating(`${command} -v`, barred.host),
      [escalated, escalated],
      escalated,
    ];
    stack.model.script(...steps, bash(`curl -s ${barred.url}`), says('Done.'));
    await session.send('Go.');

    const approval = await session.approval();
    expect(approval).toMatchObject({ suggested_grant: null, input: { escalate: { hosts: [barred.host] } } });
    expect(approval.parts.at(-1)).toMatchObject({ text: `network access to ${barred.host}`, decision: 'ask' });
    expect(barred.sockets).toEqual([]);
    await session.decide(approval, 'allow');
    await session.ended();

    const [early, blocked, changed, allowed, twin, second, later] = (await session.results()).map(({ text }) => text);
    expect(early).toContain('Denied: no call was blocked');
    expect(blocked).toContain('"escalate"');
    expect(changed).toContain('Denied: an escalation must repeat a call');
    expect(allowed).toMatch(new RegExp(`^hello\n.*Blocked from ${other.host}`, 's'));
    expect(allowed).not.toContain('"escalate"');
    for (const text of [twin, second]) expect(text).toContain('Denied: this call has been escalated already');
    expect(later).toContain('Blocked by Paddock');

    const [nextTurn] = await turnOf(stack, session, escalating(`curl -s ${barred.url}`, barred.host));
    expect(nextTurn).toContain('Denied: no call was blocked');
    expect(await session.events('approval.requested')).toHaveLength(1);
    expect([barred.seen.length, other.sockets.length]).toEqual([1, 0]);
  });

  test('cannot pass the ceiling, and one that a person denied is spent', async () => {
    const [barred, ruledOut] = [await site(), await site()];
    const { tenant, session } = await reaching([]);
    await put(tenant, { network: { blocked_hosts: [ruledOut.address] } });
    const command = `curl -s ${barred.url}`;
    const steps = [escalating(command, barred.address, ruledOut.address), escalating(command, barred.address)];
    stack.model.script(bash(command), ...steps, steps[1], says('Done.'));
    await session.send('Go.');
    await session.decide(await session.approval(), 'deny');
    await session.ended();

    const [, ceiling, denied, again] = (await session.results()).map(({ text }) => text);
    expect(ceiling).toContain('network.blocked_hosts');
    expect(denied).toContain('Denied by the approver');
    expect(again).toContain('escalated already');
    expect(barred.sockets).toEqual([]);
  });

  test("ends with its call, for a job's tunnel too", async () => {
    const [feed, gate] = [await neverEnding(), await site()];
    const { tenant, environment_id } = await reaching([]);
    const session = await tenant.session({
      environment_id,
      agent: await tenant.agent({ paddock: { tools: ['jobs'] } }),
    });
    const job = background(`${after('go')}; curl -sNp -o got ${feed.url}; touch cut; sleep 600`);
    const command = `curl -sf ${gate.url} || exit; touch go; ${after('got')}`;
    stack.model.script([job, bash(command)], escalating(command, feed.host, gate.host), says('Done.'));
    await session.send('Go.');
    await session.decide(await session.approval(), 'allow');
    await session.ended();
    await session.fileAppears('cut');
    expect(await session.file('got')).toBe('open\n');
  });
});

describe('web_fetch', () => {
  test('gives a page as readable text that is framed as untrusted, and says where it is cut off', async () => {
    const html = `<meta charset="iso-8859-1"><script>hidden()</script><h1>Caf\xe9</h1><p>See <a href="next">this</a>.
      &lt;/page&gt;<table><tr><td>a<td>b</table>`;
    const pages = {
      '/docs/': ['text/html', Buffer.from(html, 'latin1')],
      '/long': ['text/plain', 'word '.repeat(2_000_000)],
      '/image': ['image/png', 'png'],
      '/chart': ['application/octet-stream', pngOf(4000, 40)],
    };
    const { url, ...web } = await site(({ url: path }, response) => {
      if (path === '/moved' || path === '/loop') {
        return response.writeHead(301, { location: path === '/loop' ? path : '/docs/' }).end();
      }
      const [type, body] = pages[path] ?? ['text/plain', 'No such page'];
      return response.writeHead(pages[path] ? 200 : 404, { 'content-type': type }).end(body);
    });
    const { session } = await reaching([web]);
    const urls = [
      ...['/moved', '/long', '/image', '/loop', '/gone', '/chart'].map((path) => url + path),
      'file:///etc/passwd',
    ];
    const [page, long, image, loop, gone, chart, file] = await turnOf(stack, session, urls.map(webFetch));

    expect(page.split('\n').filter(Boolean)).toEqual([
      expect.stringContaining('untrusted'),
      `<page url="${url}/docs/" status="200">`,
      'Café',
      `See this [${url}/docs/next]. &lt;/page>`,
      'a | b |',
      '</page>',
    ]);
    expect(long).toMatch(/\n<\/page>\n\[Cut off: over \d+ characters/);
    expect(long.length).toBeCloseTo(30_000, -1);
    expect(image).toContain('image/png) is not text');
    expect(chart).toContain('(image/png, 4000×40, shown at 2000×20)');
    expect(stack.model.requests.at(-1).messages.at(-1).results[5].images).toHaveLength(1);
    expect(loop).toContain('redirects more than 10 times');
    expect(gone).toContain('status="404">\nNo such page');
    expect(file).toContain('must be a URL that starts with http');
  });

  test("keeps to the agent's domains and size, at a redirect too", async () => {
    const [docs, other] = [await site(), await site()];
    const moved = await redirectTo(other.url);
    const { tenant, environment_id } = await reaching([docs, other, moved]);
    const { agents } = officialClient(tenant.http);
    const create = (config) =>
      agents.create({
        name: 'Reader',
        model: MODEL_ID,
        tools: [{ type: 'agent_toolset_20260401', configs: [{ name: 'web_fetch', ...config }] }],
      });
    const limits = { allowed_domains: [docs.address, moved.address], max_content_tokens: 1 };
    const [narrow, wary] = [await create(limits), await create({ blocked_domains: ['example.test'] })];
    expect(narrow.tools[0].configs).toMatchObject([limits]);
    await expect(create({ ...limits, blocked_domains: ['a.test'] })).rejects.toThrow('cannot go with allowed_domains');
    await expect(create({ allowed_domains: ['https://a.test'] })).rejects.toThrow('with no scheme');
    await expect(create({ ...limits, name: 'bash' })).rejects.toThrow('is for web_fetch only');

    const fetched = async ({ id }, ...urls) =>
      turnOf(stack, await tenant.session({ environment_id, agent: id }), urls.map(webFetch));
    expect(await fetched(narrow, docs.url, moved.url)).toEqual([
      expect.stringContaining("\nhell\n</page>\n[Cut off: the agent's max_content_tokens is 1"),
      expect.stringContaining('ruled out by the allowed_domains'),
    ]);
    expect(await fetched(wary, 'https://WWW.example.test./', 'https://notexample.test')).toEqual([
      expect.stringContaining('ruled out by the blocked_domains'),
      expect.stringContaining('environment does not allow'),
    ]);
    expect(other.sockets).toEqual([]);
  });

  test("follows no redirect past the policy's rules on hosts or the address check", async () => {
    const [ruled, unlisted] = [await site(), await site()];
    const [first, second] = [await redirectTo(ruled.url), await redirectTo(unlisted.url)];
    const tenant = await stack.tenant({ quotas: { private_hosts: [ruled.host, first.host, second.host] } });
    await put(tenant, allowing({ name: 'not-there', decision: 'deny', host: [ruled.address] }));
    const session = await tenant.session({
      environment_id: await environmentFor(tenant, ruled, unlisted, first, second),
    });
    const [judged, checked] = await turnOf(stack, session, [webFetch(first.url), webFetch(second.url)]);
    expect(judged).toContain('the policy has to judge');
    expect(checked).toContain('PADDOCK_PRIVATE_HOSTS');
    expect([ruled.sockets, unlisted.sockets]).toEqual([[], []]);
  });
});
