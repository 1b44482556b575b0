import { addMember, bash, calls, newEmail, PASSWORD, says } from '#testing';
import { button, expectAccessible, picture, useBrowser } from './browser.fixture.ts';
import { useStack } from '../fixtures/stack.fixture.ts';

const stack = useStack();
const browser = useBrowser(stack);

const cardOf = (page, { id }) => page.locator(`[data-approval="${id}"]`);
const heading = (page, name) => page.getByRole('heading', { name, exact: true }).waitFor();
const titled = (page, title) => page.waitForFunction((wanted) => document.title === wanted, title);
async function focused(page, approval) {
  await cardOf(page, approval).and(page.locator(':focus')).waitFor();
  await page.locator('html:not([data-answers-paused])').waitFor();
}

/** Starts a turn whose first step makes these calls, and waits for `count` approvals. */
async function ask(tenant, count, ...step) {
  stack.model.script(step, says('Done.'));
  const session = await tenant.startAsking('go', { title: 'Tidy the build' });
  const approvals = [];
  while (approvals.length < count) approvals.push(await session.approval());
  return { session, approvals, approval: approvals[0] };
}

async function signIn(page, email, password = PASSWORD) {
  await page.getByLabel('Email').fill(email);
  await page.getByLabel('Password', { exact: true }).fill(password);
  await button(page, 'Sign in').click();
}

test('a new admin gets from the link to a demo turn that is approved, compared and undone', async () => {
  const body = { name: 'Acme', demo: true, policy: 'cautious', admin_email: newEmail() };
  const { admin_invitation } = await stack.operator.call('createTenant', { body });
  const page = await browser.open(admin_invitation.url);
  await page.getByLabel('Your name').fill('First admin');
  await page.getByLabel('Password', { exact: true }).fill(PASSWORD);
  await expectAccessible(page, 'invite');
  await button(page, 'Join').click();
  await button(page, 'Take the tour').waitFor();
  await expectAccessible(page, 'inbox-empty');
  await button(page, 'Take the tour').click();

  await titled(page, '(1) Inbox · Paddock');
  const card = page.getByRole('article');
  await card.getByText('A tour of Paddock').waitFor();
  expect(await card.innerText()).toMatch(/demo.paddock.invalid[^]*Status: final[^]*Rule outside-writes/);
  await expectAccessible(page, 'inbox-tour');
  await button(card, 'Allow once').click();

  await heading(page, 'The turn is finished');
  const tour = page.getByRole('region', { name: 'Tour' });
  const steps = tour.locator('ol').first().getByRole('listitem');
  expect(await steps.last().innerText()).toContain('demo.paddock.invalid');
  expect(await steps.getByRole('img', { name: 'Done' }).count()).toBe(await steps.count());
  await titled(page, 'Inbox · Paddock');
  await tour.getByText('Status: final').waitFor();
  await expectAccessible(page, 'inbox-finished');

  await button(tour, 'Undo this turn').click();
  await page.getByRole('dialog').getByText('demo.paddock.invalid').waitFor();
  await button(page.getByRole('dialog'), 'Undo').click();
  await heading(page, 'The turn is undone');
  await picture(page, 'inbox-undone');

  await page.goto(admin_invitation.url);
  await heading(page, 'This link does not work');
}, 120_000);

test("an answer clears the other approver's count and notification, and their keys do not reach the next approval", async () => {
  const tenant = await stack.tenant();
  const [first, second] = await Promise.all([browser.signedIn(tenant, 'admin'), browser.signedIn(tenant, 'approver')]);
  await heading(second, 'Nothing is waiting at the gate');
  // A headless browser cannot show desktop notifications.
  await second.evaluate(() => {
    document.hasFocus = () => false;
    window.Notification = class extends EventTarget {
      static requestPermission = async () => 'granted';
      constructor(title, { body }) {
        super();
        window.shown = `${title}: ${body}`;
      }
      close = () => (window.shown = null);
    };
  });
  await button(second, 'Notify me').click();
  await second.getByRole('button', { pressed: true }).waitFor();
  const { session, approvals } = await ask(tenant, 2, bash('echo one'), bash('echo two'));
  await titled(second, '(2) Inbox · Paddock');
  await second.waitForFunction(() => window.shown === 'Test agent needs approval: echo two');
  await second.keyboard.press('j');
  await focused(second, approvals[0]);

  await button(cardOf(first, approvals[0]), 'Allow once').click();
  await cardOf(second, approvals[0]).getByText('let through before you answered').waitFor();
  await second.keyboard.type('ja');
  await button(second, 'Dismiss').click();
  await second.getByRole('link', { name: /Allowed echo one A admin/ }).waitFor();
  await button(cardOf(second, approvals[1]), 'Deny').click();
  await button(second, 'Deny this call').click();

  await titled(first, 'Inbox · Paddock');
  await second.waitForFunction(() => window.shown === null);
  await session.ended();
  expect((await session.results()).map(({ isError }) => isError)).toEqual([false, true]);
});

test('a viewer sees the question, but has no answers and no screens above their role', async () => {
  const tenant = await stack.tenant();
  const { session, approval } = await ask(tenant, 1, bash('echo hello'));
  const page = await browser.signedIn(tenant, 'viewer');
  await cardOf(page, approval).getByText('You are a viewer').waitFor();
  expect(await cardOf(page, approval).getByRole('button').count()).toBe(0);
  await page.keyboard.press('j');
  await page.keyboard.press('a');
  expect(await page.getByRole('navigation').innerText()).not.toMatch(/Agents|Audit|Settings|Tenants/);
  await page.goto('/settings');
  await heading(page, 'You do not have access to this');
  await page.goto('/no/such/page');
  await heading(page, 'There is nothing at this address');
  await expectAccessible(page, 'not-found');
  expect(await session.decide(approval, 'deny', { interrupt: true })).toMatchObject({ status: 'denied' });
});

test('every answer can be given with the keyboard alone', async () => {
  const tenant = await stack.tenant();
  const commands = ['echo once', 'git status --short', 'uname -a', 'whoami', 'pwd'];
  const { session, approvals } = await ask(tenant, 5, ...commands.map(bash));
  const page = await browser.signedIn(tenant, 'approver');
  const { keyboard } = page;
  await cardOf(page, approvals[4]).waitFor();
  for (const key of ['j', 'j', 'k', 'd', 'Escape', 'a']) await keyboard.press(key);

  await focused(page, approvals[1]);
  await keyboard.press('s');
  expect(await page.getByLabel('Commands').inputValue()).toBe('git status');
  await keyboard.press('Control+a');
  await keyboard.type('git log\n');
  await page.getByRole('alert').getByText('commands:').waitFor();
  await expectAccessible(page, 'inbox-grant');
  await keyboard.press('Shift+Enter');
  await keyboard.type('git status\n');

  await focused(page, approvals[2]);
  for (const key of ['t', 'Tab', 'ArrowUp', 'Enter']) await keyboard.press(key);
  await focused(page, approvals[3]);
  await keyboard.type('dAsk a person\n');
  await focused(page, approvals[4]);
  await keyboard.type('x\n');

  expect(await session.ended()).toMatchObject({ outcome: 'interrupted' });
  const answered = await Promise.all(approvals.map(({ id }) => tenant.http.call('getApproval', { params: { id } })));
  expect(answered.map(({ status }) => status)).toEqual(['allowed', 'allowed', 'allowed', 'denied', 'denied']);
  expect(answered[3].reason).toBe('Ask a person');
  const {
    data: [timed, forSession],
  } = await tenant.http.call('listGrants');
  expect(forSession).toMatchObject({ scope: 'session', covers: { commands: ['git log', 'git status'] } });
  expect(Math.round((Date.parse(timed.expires_at) - Date.parse(timed.created_at)) / 60_000)).toBe(15);
});

test("an approval's link survives signing in, and opens in its own tenant", async () => {
  const [home, other] = [await stack.tenant({ name: 'Home' }), await stack.tenant({ name: 'Other' })];
  const { email } = await addMember(home, 'admin');
  await addMember(other, 'approver', { email });
  const edit = calls('edit', {
    file_path: 'app.conf',
    old_string: 'port 80\ndebug on',
    new_string: 'port 80\ndebug off',
  });
  const { session, approval } = await ask(other, 1, edit);

  const page = await browser.open(approval.url);
  await signIn(page, email, 'not the password');
  await page.getByRole('alert').getByText('The email or the password is wrong').waitFor();
  await expectAccessible(page, 'sign-in');
  await signIn(page, email);
  const card = cardOf(page, approval);
  expect([await card.locator('del').textContent(), await card.locator('ins').textContent()]).toEqual([
    '-debug on',
    '+debug off',
  ]);
  expect(page.url()).toBe(approval.url);
  await expectAccessible(page, 'approval');

  await session.decide(approval, 'deny', { reason: 'Not today', interrupt: true });
  await card.getByRole('status').getByText('Not today').waitFor();
  await button(page, 'Tenant: Other').click();
  await page.getByRole('menuitem', { name: 'Home' }).click();
  await heading(page, 'Nothing is waiting at the gate');
  await page.goto(`/approvals/${approval.id}`);
  await page.getByRole('alert').getByText('This approval is not here').waitFor();
  await page.goto(`/?tenant=${(await stack.tenant()).id}`);
  await heading(page, 'You are not a member of this tenant');
});

test('HTML stays text, hidden characters are shown, and a long command is shown in full', async () => {
  const tenant = await stack.tenant();
  const html = '<img src="/pixel" onerror="window.ran=1"><script>window.ran=1</script>';
  const words = `${html}\n\n![logo](/pixel) [run](javascript:window.ran=1) [home](/settings) **bold** a&#x202E;b`;
  const command = `echo '${html}' \u202eevil\u001b[2K ${'x'.repeat(4000)}${'\n'.repeat(30)}rm -rf data`;
  const { session, approvals } = await ask(
    tenant,
    2,
    says(words),
    bash(command),
    calls('write', { file_path: '<b>\u202etxt.sh', content: `${'line\n'.repeat(40)}the end` }),
  );
  const page = await browser.signedIn(tenant, 'approver');
  const [run, write] = approvals.map((approval) => cardOf(page, approval));
  expect(await run.locator('pre').textContent()).toBe(command.replace('\u202e', 'U+202E').replace('\u001b', 'U+001B'));
  expect(
    await run
      .locator('pre')
      .evaluate((pre) =>
        [pre.scrollWidth - pre.clientWidth, pre.scrollHeight - pre.parentElement.clientHeight].some((cut) => cut > 1),
      ),
  ).toBe(false);
  expect(await run.innerText()).toContain(html);
  expect(await run.innerText()).toContain('A long command: 31 lines');
  expect(await run.locator('strong').innerText()).toBe('bold');
  expect(await write.textContent()).toContain('<b>U+202Etxt.sh');
  expect(await page.locator('main').textContent()).not.toContain('\u202e');
  expect(await page.locator('main').locator('img, script, b, a[href^=javascript], a[href="/settings"]').count()).toBe(
    0,
  );
  expect(await page.evaluate(() => window.ran)).toBeUndefined();
  await picture(page, 'inbox-hostile');
  await write.getByRole('button', { name: /Show the rest/ }).click();
  await write.getByText('the end').waitFor();
  await session.interrupt();
});

test('a changed password keeps the tabs of this browser live, and signing out ends them all', async () => {
  const tenant = await stack.tenant();
  const member = await addMember(tenant, 'approver');
  const page = await browser.as(member);
  const tab = await page.context().newPage();
  await tab.goto('/');
  await heading(tab, 'Nothing is waiting at the gate');
  // The tab's socket ends with the old cookie. Its look at the account is refused, and is answered after the next has begun.
  const looks = [];
  await tab.route('**/v1/auth/me', async (route) => {
    if (looks.push(route) > 2) return route.continue();
    if (looks.length < 2) return;
    await looks[0].fulfill({ status: 401, json: { error: { type: 'authentication_error', message: 'Sign in.' } } });
    await route.continue();
  });
  await page.bringToFront();
  await button(page, /^Account/).click();
  await page.getByRole('menuitem', { name: 'Change password' }).click();
  await page.getByLabel('Current password').fill(PASSWORD);
  await page.getByLabel('New password').fill('a new latch for the gate');
  await expectAccessible(page, 'change-password');
  await button(page, 'Change password').click();
  await page.getByText('Your password is changed').waitFor();

  const { session, approval } = await ask(tenant, 1, bash('echo still here'));
  await cardOf(page, approval).waitFor();
  await button(cardOf(tab, approval), 'Allow once').click();
  await session.ended();
  await button(tab, /^Account/).click();
  await tab.getByRole('menuitem', { name: 'Sign out' }).click();
  await heading(page, 'Sign in');
  await signIn(page, member.email, 'a new latch for the gate');
  await titled(page, 'Inbox · Paddock');
  await heading(tab, 'Inbox');
  expect((await member.fetch('whoAmI')).status).toBe(401);
});

test('pages come with a strict policy, assets are cached, and the API keeps its JSON errors', async () => {
  const get = (path) => fetch(stack.gateway.url + path, { headers: { accept: 'text/html' } });
  const [page, again] = await Promise.all([get('/sessions/sesn_1'), get('/')]);
  const policy = page.headers.get('content-security-policy');
  expect(policy).toMatch(/^default-src 'none'; script-src 'self';.*frame-ancestors 'none'$/);
  expect(policy).not.toContain('unsafe');
  expect(policy).not.toBe(again.headers.get('content-security-policy'));
  expect(page.headers.get('cache-control')).toBe('no-store');

  const script = await get(/src="(.*?)"/.exec(await page.text())[1]);
  expect(Object.fromEntries(script.headers)).toMatchObject({
    'content-encoding': 'gzip',
    'cache-control': expect.stringContaining('immutable'),
  });
  for (const path of [
    '/v1',
    '/v1/nothing',
    '/docs/x',
    '/healthz/x',
    '/assets/gone.js',
    '/assets/..%2f..%2fapps%2fcli%2fmain.js',
  ]) {
    expect(await (await get(path)).json()).toMatchObject({ error: { details: { error_code: 'not_found' } } });
  }
});
