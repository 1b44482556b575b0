import { bash, eventually, hold, httpError, says, silence, thinks } from '#testing';
import { EARLIER_CAUTIOUS } from '../approvals/policy.fixture.ts';
import { button, downloaded, expectAccessible, picture, useBrowser } from './browser.fixture.ts';
import { appendNotices } from '../fixtures/faults.fixture.ts';
import { after, background, monitor, signal } from '../jobs/jobs.fixture.ts';
import { useStack } from '../fixtures/stack.fixture.ts';

const stack = useStack();
const browser = useBrowser(stack);

const link = (page, name) => page.getByRole('link', { name });
const heading = (page, name) => page.getByRole('heading', { name, exact: true }).waitFor();
const rows = (page, kind, hasText) => page.locator(`[data-kind=${kind}]`, { hasText });
const field = (page) => page.getByLabel('Message', { exact: true });
const watch = (tenant, session, role = 'developer') =>
  browser.signedIn(tenant, role, { path: `/sessions/${session.id}` });
const rowKinds = (page) => page.locator('[data-kind]').evaluateAll((found) => found.map((row) => row.dataset.kind));

async function type(page, text, key) {
  await field(page).fill(text);
  await field(page).press(key);
  await eventually(async () => (await field(page).inputValue()) === '');
}

async function choose(page, action) {
  await button(page, 'Session actions').click();
  await page.getByRole('menuitem', { name: action }).click();
  return page.getByRole('dialog');
}

test('a turn is watched as it happens, and approved in its timeline', async () => {
  const tenant = await stack.tenant({ policy: EARLIER_CAUTIOUS });
  const page = await browser.signedIn(tenant, 'developer', { path: '/sessions' });
  await heading(page, 'No sessions yet');
  const gate = hold();
  stack.model.script(
    httpError(529),
    [thinks('The cache is stale.'), says('I will **clear the cache** first.'), gate, bash('touch cache; ls')],
    bash(`rm cache; echo cleared; ${after('go')}; echo rebuilt`),
    says('The build is clean:\n\n- removed `cache`\n- rebuilt it'),
  );
  const session = await tenant.session({ title: 'Tidy the build' });
  await link(page, /Idle Tidy the build/).click();
  await heading(page, 'Nothing has been said yet');
  await type(page, 'Tidy the build, please.', 'Enter');
  await rows(page, 'reply').locator('strong', { hasText: 'clear the cache' }).waitFor();
  expect(await session.events('agent.message')).toEqual([]);
  gate.release();
  await page.getByRole('article').waitFor();
  expect(await page.getByText('The cache is stale.').count()).toBe(0);
  await button(page, 'Reasoning').click();
  await page.getByText('The cache is stale.').waitFor();

  const viewer = await browser.signedIn(tenant, 'viewer', { path: '/sessions?status=waiting' });
  await link(viewer, /Waiting Tidy the build/).click();
  await viewer.getByText('You are a viewer').waitFor();
  expect(await viewer.getByRole('button', { name: /Allow|Send|Interrupt|Session actions/ }).count()).toBe(0);
  expect(await field(viewer).count()).toBe(0);

  await picture(page, 'session-asking');
  await button(page, 'Allow once').click();
  const call = rows(page, 'call', 'Allowed by A developer');
  await call.locator('pre', { hasText: /^cleared$/ }).waitFor();
  signal(stack, tenant, session, 'go');
  await rows(page, 'end', /Completed3 steps/).waitFor();
  expect(await call.locator('pre').innerText()).toBe('cleared\nrebuilt');
  expect(await rows(page, 'note', 'Overloaded').count()).toBe(1);
  await call.getByRole('button').click();
  await expectAccessible(page, 'session');
}, 180_000);

test('a page that is opened during long commands shows them running, and an interrupted reply keeps its words', async () => {
  const tenant = await stack.tenant();
  const commands = ['first', 'second'].map((name) => bash(`echo ${name} so far; ${after('go')}`));
  stack.model.script(commands, [says('Both have ended, and'), hold()]);
  const session = await tenant.start('Go.');
  await eventually(async () => (await session.events('tool.waiting')).length === 2);
  const page = await watch(tenant, session);
  for (const name of ['first', 'second']) await page.locator('pre', { hasText: `${name} so far` }).waitFor();
  expect(await rows(page, 'call').getByRole('img', { name: 'Running' }).count()).toBe(2);
  expect(
    await page
      .getByRole('main')
      .getByText(/Waiting/)
      .count(),
  ).toBe(0);
  await picture(page, 'session-commands');

  signal(stack, tenant, session, 'go');
  await rows(page, 'reply', 'Both have ended, and').waitFor();
  await session.interrupt();
  await rows(page, 'end', 'Interrupted').waitFor();
  expect(await rows(page, 'reply', 'Both have ended, and').count()).toBe(1);
});

test('the keyboard starts a session, queues, steers and interrupts', async () => {
  const tenant = await stack.tenant();
  const page = await browser.signedIn(tenant, 'developer', { path: '/sessions' });
  await heading(page, 'No sessions yet');
  const gate = hold();
  stack.model.script([gate, bash('true')], [says('Turning'), silence()], says('Now the queued one.'));
  await page.keyboard.press('n');
  await page.getByLabel('Task').fill('Plan the release\nin detail');
  await page.getByLabel('Task').press('Control+Enter');
  await heading(page, 'Plan the release');
  await button(page, 'Interrupt').waitFor();
  await gate.reached;

  await type(page, 'Afterwards', 'Enter');
  await type(page, 'Turn left', 'Control+Enter');
  await rows(page, 'message', /Queued for the next stepWithdrawTurn left/).waitFor();
  gate.release();
  await rows(page, 'reply', 'Turning').waitFor();
  expect(await rows(page, 'message').allTextContents()).toEqual([
    'A developerPlan the release\nin detail',
    'A developerSteeredTurn left',
    'A developerQueued for the next turnWithdrawAfterwards',
  ]);
  await field(page).press('Escape');
  await rows(page, 'end', 'Interrupted').waitFor();
  await button(rows(page, 'message', 'Withdrawn'), 'Edit').click();
  await field(page).press('Enter');
  await rows(page, 'end', 'Completed').waitFor();
  expect(await rows(page, 'reply').allInnerTexts()).toEqual(['Turning', 'Now the queued one.']);
}, 120_000);

test('a session is found, switched, renamed, archived and deleted', async () => {
  const tenant = await stack.tenant({ demo: true });
  const agent = await tenant.agent({ name: 'Guide', model: 'demo' });
  const session = await tenant.session({ title: 'A tour', agent });
  await tenant.session({ title: 'Fix the flaky test' });
  const page = await browser.signedIn(tenant, 'developer', { path: '/sessions' });
  await link(page, /flaky/).waitFor();
  await expectAccessible(page, 'sessions');
  await page.getByLabel('Agent').selectOption('Guide');
  await link(page, /flaky/).waitFor({ state: 'detached' });
  await page.getByLabel('Search by title or id').fill('flaky');
  await button(page, 'Clear the filters').click();
  await link(page, /A tour/).click();
  await page.getByText('Scripted model').waitFor();

  await page.getByText('Read-only').click();
  await rows(page, 'note', 'switched to read-only').waitFor();
  await page.getByRole('switch', { name: 'Unattended' }).click();
  await rows(page, 'note', 'turned unattended on').waitFor();
  await (await choose(page, 'Rename')).getByLabel('Title').fill('The old tour');
  await page.keyboard.press('Enter');
  await heading(page, 'The old tour');
  await button(await choose(page, 'Archive'), 'Archive').click();
  await page.getByText('This session is archived').waitFor();
  expect(await tenant.http.call('getSession', { params: session.params })).toMatchObject({
    title: 'The old tour',
    status: 'terminated',
    paddock: { mode: 'read_only', unattended: true },
  });

  await button(await choose(page, 'Delete'), 'Delete').click();
  await link(page, /flaky/).waitFor();
  await page.goto(`/sessions/${session.id}`);
  await heading(page, 'This session is not here');
}, 120_000);

test('after a gateway restart in mid-stream the page shows each event once, and keeps the unsent draft', async () => {
  const tenant = await stack.tenant();
  const session = await tenant.session();
  const page = await watch(tenant, session);
  const gate = hold();
  stack.model.script(
    [says('Before.'), gate, says('After.'), bash('echo once')],
    says('Done.'),
    bash('true'),
    says('Again.'),
  );
  await heading(page, 'Nothing has been said yet');
  await type(page, 'Go', 'Enter');
  await rows(page, 'reply', 'Before.').waitFor();

  browser.tolerate(/ERR_CONNECTION|WebSocket/);
  await stack.gateway.kill();
  try {
    gate.release();
    await field(page).fill('Keep me');
    await field(page).press('Enter');
    // Whatever else the page was loading at that moment says the same, above the composer.
    await page.getByRole('alert').getByText('Cannot reach Paddock').last().waitFor();
    await page.getByText('Connection lost').waitFor();
  } finally {
    await stack.gateway.start();
  }
  await rows(page, 'end').waitFor();
  expect(await rows(page, 'reply').allInnerTexts()).toEqual(['Before.', 'After.', 'Done.']);
  const recovered = await rowKinds(page);
  expect(recovered.filter((kind) => kind !== 'note')).toEqual(['message', 'reply', 'reply', 'call', 'reply', 'end']);

  const other = await tenant.startAsking('go');
  await link(page, 'Inbox 1').waitFor();
  expect(await page.getByText('Connection lost').count()).toBe(0);
  await other.interrupt();

  await page.reload();
  await rows(page, 'end').waitFor();
  expect(await rowKinds(page)).toEqual(recovered);
  await field(page).press('Enter');
  await rows(page, 'reply', 'Again.').waitFor();
  expect(await rows(page, 'message', 'Keep me').count()).toBe(1);
}, 120_000);

test('a message whose reply was lost is not sent twice', async () => {
  const tenant = await stack.tenant();
  const session = await tenant.session();
  const page = await watch(tenant, session);
  stack.model.script(says('Heard.'));
  browser.tolerate(/ERR_FAILED/);
  await page.route('**/events', async (route) => {
    await route.fetch();
    await route.abort();
  });
  await field(page).fill('Once');
  await field(page).press('Enter');
  await page.getByRole('alert').waitFor();
  await page.unrouteAll();
  await type(page, 'Once', 'Enter');
  await session.ended();
  expect(await session.events('user.message')).toHaveLength(1);
}, 120_000);

test('markup stays text in messages, commands, file names and monitor lines, and files download', async () => {
  const tenant = await stack.tenant();
  const markup = '<img src=x onerror=window.ran=1><script>window.ran=1</script>';
  const name = '<img src=x onerror=window.ran=1>.html';
  stack.model.script(
    [
      says(`Look: ${markup} ![chart](${stack.model.url}/pixel.png) [here](javascript:window.ran=1)`),
      bash(`mkdir out; echo '${markup}' | tee 'out/${name}'; touch out/$'a\\xe2\\x80\\xaeb'`),
      monitor(`cat out/*.html; sleep 600`, { description: markup }),
    ],
    says('Done.'),
  );
  stack.model.respond(() => says('Seen.'));
  const session = await tenant.start(markup, { title: markup });
  const page = await watch(tenant, session, 'viewer');
  const expectInert = async () => {
    expect(await page.locator('main :is(img, script, [href^=javascript])').count()).toBe(0);
    expect(await page.evaluate(() => window.ran)).toBeUndefined();
  };
  await rows(page, 'lines').locator('pre', { hasText: markup }).waitFor();
  for (const kind of ['message', 'reply', 'call']) await rows(page, kind, markup).first().waitFor();
  await page.getByText('[image not loaded: chart]').waitFor();
  await expectInert();

  await link(page, 'Workspace').click();
  await link(page, 'folder out').click();
  await link(page, /file a.?U\+202E.?b/).waitFor();
  await expectAccessible(page, 'session-files');
  expect(page.url()).toMatch(/files\?path=out&/);
  await link(page, `file ${name}`).click();
  await page.locator('[data-columns=file]', { hasText: markup }).locator('[data-token=name]').first().waitFor();
  expect(await downloaded(link(page, 'Download'))).toBe(`${markup}\n`);
  await expectInert();

  await link(page, 'Monitors').click();
  await page.getByRole('article').locator('pre', { hasText: markup }).waitFor();
  expect(await button(page, 'Stop').count()).toBe(0);
  await expectInert();
  await tenant.http.call('deleteSession', { params: session.params });
  await page.getByText('Its session was deleted.').waitFor();
}, 120_000);

test('a monitor shows its lines live, is stopped, and shows why before its card disappears', async () => {
  const tenant = await stack.tenant();
  const page = await browser.signedIn(tenant, 'developer', { path: '/monitors', disposable: true });
  await heading(page, 'Nothing is being watched');
  await page.clock.install();
  stack.model.script([
    monitor(`echo pulling; ${after('go')}; echo 3 of 3 ready; sleep 600`, { description: 'Deploy to staging' }),
    background('echo listening on 3000; sleep 600'),
  ]);
  stack.model.respond(() => says('Watching.'));
  const session = await tenant.start('Deploy it.', { title: 'Ship the release' });
  const card = page.getByRole('article').filter({ hasText: 'Deploy to staging' });
  await card.getByText('pulling').waitFor();
  signal(stack, tenant, session, 'go');
  await card.getByText('ready').waitFor();
  expect(await card.locator('pre').innerText()).toBe('pulling\n3 of 3 ready');
  expect(await card.innerText()).toMatch(/\dm left/);
  await page.getByText('2 jobs running').waitFor();
  await expectAccessible(page, 'monitors');

  await button(card, 'Stop').click();
  const ended = await session.next('job.ended');
  expect(ended.reason).toBe('stopped');
  await card.getByRole('status').getByText(ended.message).waitFor();
  await page.clock.fastForward(30_000);
  await card.waitFor({ state: 'detached' });

  await link(page, 'Ship the release').click();
  await rows(page, 'note', '“Deploy to staging” ended.').waitFor();
  await picture(page, 'session-monitor');
  await link(page, /^Jobs/).click();
  const server = page.getByRole('article').filter({ hasText: 'Background job' });
  await button(server, 'Show all output').click();
  await server.locator('pre', { hasText: /^listening on 3000$/ }).waitFor();
  await expectAccessible(page, 'session-jobs');
  await button(server, 'Stop').click();
  await server.getByText('Stopped', { exact: true }).waitFor();
}, 180_000);

test('a long session shows its end before the rest has arrived, and the row that is being read stays put', async () => {
  const tenant = await stack.tenant();
  const session = await tenant.session();
  await appendNotices(stack, session, 2500, 20);
  const page = await browser.signedIn(tenant, 'viewer');
  let release;
  const released = new Promise((resolve) => (release = resolve));
  await page.route(/\/events\?.*order=asc/, (route) => released.then(() => route.fallback()));
  await page.goto(`/sessions/${session.id}`);
  const row = (index) => page.locator(`[data-index="${index}"]`);
  await row(999).waitFor();
  await page.getByRole('region', { name: 'Timeline' }).evaluate((box) => box.scrollTo(0, 0));
  await button(page, 'Jump to the latest').waitFor();
  const { y } = await row(3).boundingBox();
  release();
  await row(1503).waitFor();
  await row(1499).waitFor();
  expect(Math.abs((await row(1503).boundingBox()).y - y)).toBeLessThan(2);
}, 120_000);

test('a session of 10,000 events keeps the page small, and follows the end unless the reader has left it', async () => {
  const tenant = await stack.tenant();
  const session = await tenant.session();
  await appendNotices(stack, session, 10_000, 200);
  const page = await watch(tenant, session);
  const timeline = page.getByRole('region', { name: 'Timeline' });
  const row = (index) => page.locator(`[data-index="${index}"]`);
  const atEnd = () => timeline.evaluate((box) => box.scrollHeight - box.scrollTop - box.clientHeight < 4);
  const expectSmall = async () => expect(await timeline.locator('*').count()).toBeLessThan(500);
  const [long, gate] = [says('A paragraph.\n\n'.repeat(30)), hold()];
  stack.model.script(long, [long, gate]);
  await row(9999).waitFor();
  await session.send('One');
  await row(10_002).waitFor();
  await eventually(atEnd);
  await expectSmall();

  await timeline.evaluate((box) => box.scrollTo(0, 0));
  await row(0).waitFor();
  await session.send('Two');
  await button(page, 'Interrupt').waitFor();
  gate.release();
  await button(page, 'Interrupt').waitFor({ state: 'detached' });
  expect(await timeline.evaluate((box) => box.scrollTop)).toBe(0);
  await expectSmall();

  await button(page, 'Jump to the latest').click();
  await row(10_005).waitFor();
  await eventually(atEnd);
}, 120_000);
