import { bash, says } from '#testing';
import { useCli } from '../cli/cli.fixture.ts';
import { button, expectAccessible, useBrowser } from '../dashboard/browser.fixture.ts';
import { useStack } from '../fixtures/stack.fixture.ts';
import { linkTo, MOUNTS, serving, startApp, visit } from './previews.fixture.ts';

const stack = useStack({ settings: MOUNTS });
const browser = useBrowser(stack);
const { cliWith } = useCli(stack);

const VITE = `
echo '<!doctype html><title>Shop</title><h1></h1><script type="module" src="/main.js"></script>' > index.html
echo 'export default "First"' > title.js
cat > main.js <<'END'
import title from './title.js';
const show = (text) => (document.querySelector('h1').textContent = text);
show(title);
import.meta.hot.accept('./title.js', (module) => show(module.default));
END
/opt/node /opt/node_modules/vite/bin/vite.js`;

test('a Vite dev server opens from the session page, and hot-reloads', async () => {
  const tenant = await stack.tenant();
  const session = await serving(stack, tenant, VITE, [5173]);
  const path = `/sessions/${session.id}`;
  browser.tolerate(/left the gateway: http:\/\/5173-\w+\.localhost|favicon/);
  const page = await browser.signedIn(tenant, 'developer', { path, disposable: true });
  await button(page, 'Open port 5173').waitFor();
  await expectAccessible(page, 'ports');
  const [app] = await Promise.all([page.context().waitForEvent('page'), button(page, 'Open port 5173').click()]);
  await app.getByRole('heading', { name: 'First' }).waitFor();
  expect(await page.getByRole('link', { name: 'Open port 5173' }).getAttribute('href')).toBe(app.url());
  expect(await app.evaluate('window.survivor = "kept", opener')).toBeNull();

  stack.model.script(bash(`echo 'export default "Second"' > title.js`), says('Changed.'));
  await session.send('Change the title.');
  await app.getByRole('heading', { name: 'Second' }).waitFor();
  expect(await app.evaluate('window.survivor')).toBe('kept');

  const viewer = await browser.signedIn(tenant, 'viewer', { path });
  expect(await viewer.getByRole('group', { name: 'Listening ports' }).textContent()).toBe('Listening5173');

  // Vite itself allows every name under localhost, so its check of Host needs another domain.
  const gateway = await stack.add('gateway', { PADDOCK_PREVIEW_DOMAIN: 'previews.test' });
  const link = await linkTo({ http: tenant.http.at(gateway.url), params: session.params }, 5173);
  expect(link).toContain('.previews.test:');
  expect(await visit(gateway.url, link)).toMatchObject({ status: 200, text: expect.stringContaining('Shop') });
});

test("a preview's page shares no cookie with the dashboard or another session, and cannot use the API", async () => {
  const tenant = await stack.tenant();
  const sessions = [await startApp(stack, tenant), await startApp(stack, tenant)];
  const [mine, theirs] = await Promise.all(sessions.map((session) => linkTo(session, 3000)));
  browser.tolerate(/localhost/);
  const page = await browser.signedIn(tenant, 'admin', { disposable: true });
  // The dashboard is signed in under localhost too, which is the previews' parent domain.
  const context = page.context();
  const dashboard = stack.gateway.url.replace('127.0.0.1', 'localhost');
  await context.addCookies((await context.cookies()).map((cookie) => ({ ...cookie, domain: 'localhost' })));
  const sessionsUrl = `${dashboard}/v1/sessions?tenant_id=${tenant.id}`;
  expect((await page.goto(sessionsUrl)).status()).toBe(200);

  const cookiesAt = async (link) => (await (await page.goto(link)).json()).headers.cookie;
  await page.goto(`${mine}sign-in`);
  await page.evaluate(`document.cookie = 'planted=1; Domain=localhost'`);
  expect(await cookiesAt(mine)).toBe('a=1; b=2');
  const [reply] = await Promise.all([
    page.waitForResponse(sessionsUrl),
    page.waitForURL(sessionsUrl),
    page.evaluate(`void (location.href = '${sessionsUrl}')`),
  ]);
  expect([401, 403]).toContain(reply.status());
  expect(await cookiesAt(theirs)).toBeUndefined();
  expect((await context.cookies(dashboard)).filter(({ name }) => !name.startsWith('paddock_'))).toEqual([]);

  await page.goto(await linkTo(sessions[0], 4000));
  await page.getByRole('heading', { name: 'Nothing is listening on port 4000' }).waitFor();
  if (process.env.SCREENSHOTS) await page.screenshot({ path: `${process.env.SCREENSHOTS}/nothing-listening.png` });
  await page.goto(stack.gateway.url);
});

test('the command lists ports, and prints a link', async () => {
  const tenant = await stack.tenant();
  const session = await startApp(stack, tenant);
  const cli = cliWith({ PADDOCK_URL: stack.gateway.url, PADDOCK_API_KEY: tenant.http.key });
  expect((await cli.run(['sessions', 'ports', session.id])).out).toMatch(/3000 +yes\n3001 +yes\n3002 +no/);
  const { out, err } = await cli.run(['sessions', 'preview', session.id, '3000', '--ttl', '10m']);
  expect(err).toMatch(/expires in (9|10) ?m/);
  expect((await visit(stack.gateway.url, out.trim())).status).toBe(200);
});
