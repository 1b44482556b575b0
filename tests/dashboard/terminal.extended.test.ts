import { eventually } from '#testing';
import { useStack } from '../fixtures/stack.fixture.ts';
import { button, expectAccessible, field, picture, refusalAt, useBrowser } from './browser.fixture.ts';

const stack = useStack();
const browser = useBrowser(stack);

test("a terminal is loaded on demand, follows the window's size, and goes on behind another tab", async () => {
  const tenant = await stack.tenant();
  const session = await tenant.session({ title: 'Fix the checkout' });
  const page = await browser.signedIn(tenant, 'developer', { path: `/sessions/${session.id}/terminal` });
  const screen = page.locator('.xterm-rows');
  const type = (line) => page.keyboard.type(`${line}\n`);
  const columns = async (mark) => {
    await type(`echo ${mark}=$(stty size | cut -d' ' -f2).`);
    const pattern = new RegExp(`${mark}=(\\d+)\\.`);
    await screen.getByText(pattern).waitFor();
    return Number(pattern.exec(await screen.innerText())[1]);
  };
  const hasLoaded = () =>
    page.evaluate(`performance.getEntriesByType('resource').some(({ name }) => name.includes('/screen-'))`);
  await expectAccessible(page, 'terminal-closed');
  expect(await hasLoaded()).toBe(false);
  await button(page, 'Open a terminal').click();
  await button(page, 'Close').waitFor();
  expect(await hasLoaded()).toBe(true);

  await type(
    String.raw`mkdir src; touch README.md; ls --color -l; printf '\e[38;2;255;170;0m%s\e[0m\n' $((6 * 7))amber`,
  );
  const amber = screen.getByText('42amber');
  await amber.waitFor();
  await eventually(async () => (await amber.evaluate((span) => getComputedStyle(span).color)) === 'rgb(255, 170, 0)');
  const wide = await columns('wide');
  await picture(page, 'terminal');
  await page.setViewportSize({ width: 900, height: 700 });
  await page.getByRole('link', { name: 'Timeline' }).click();
  await page.getByText('opened a terminal').waitFor();
  await page.getByRole('link', { name: 'Terminal' }).click();
  await page.locator('.xterm').click();
  expect(await columns('narrow')).toBeLessThan(wide);
  await page.keyboard.press('Shift+Tab');
  expect(await button(page, 'Close').evaluate((element) => element === document.activeElement)).toBe(true);

  await tenant.http.call('putPolicy', { body: { default: 'allow', rules: [], terminals: false } });
  await button(page, 'Open another').click();
  await page.getByRole('alert').getByText('forbids terminals').waitFor();
  expect(await session.events('terminal.opened')).toHaveLength(1);
}, 90_000);

test("a stdio server goes from the agent's form to the API, and back", async () => {
  const tenant = await stack.tenant();
  const page = await browser.signedIn(tenant, 'developer', { path: '/agents/new' });
  await field(page, 'Name').fill('Librarian');
  for (const noun of ['stdio server', 'argument', 'variable']) await button(page, `Add ${noun}`).click();
  const values = {
    'Server name': 'docs',
    Program: 'npx',
    Argument: 'docs server',
    Variable: 'A TOKEN',
    Value: '${KEY}',
  };
  for (const [label, value] of Object.entries(values)) await field(page, label).fill(value);
  await button(page, 'Create agent').click();
  expect(await refusalAt(field(page, 'Variable'))).toContain('Must have names of letters');
  await field(page, 'Variable').fill('TOKEN');
  await expectAccessible(page, 'stdio-server');
  await button(page, 'Create agent').click();
  await page.waitForURL(/agent_/);
  const [agent] = (await tenant.http.call('listAgents')).data.filter(({ name }) => name === 'Librarian');
  expect(agent.paddock.mcp_servers).toEqual([
    { type: 'stdio', name: 'docs', command: 'npx', args: ['docs server'], env: { TOKEN: '${KEY}' } },
  ]);
  expect(agent.tools[1]).toMatchObject({
    mcp_server_name: 'docs',
    default_config: { permission_policy: { type: 'always_ask' } },
  });
  await page.reload();
  expect(await Promise.all(['Argument', 'Value'].map((label) => field(page, label).inputValue()))).toEqual([
    'docs server',
    '${KEY}',
  ]);
}, 90_000);
