import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { addMember, calls, eventually, says } from '#testing';
import { button, expectAccessible, field, picture, row, useBrowser } from './browser.fixture.ts';
import { useIssuer } from '../members/issuer.fixture.ts';
import { useStack } from '../fixtures/stack.fixture.ts';

const issuer = useIssuer();
const stack = useStack();
const browser = useBrowser(stack);

const DASHBOARD = join(import.meta.dirname, '../../apps/dashboard');
const limited = (...allowed_hosts) => ({ type: 'cloud', networking: { type: 'limited', allowed_hosts } });
const hosts = (...allowed_hosts) => ({ type: 'environment_variable', networking: { type: 'limited', allowed_hosts } });

let tenant, admin, ids;
const call = (route, params, body) =>
  (/Tenant/.test(route) ? stack.operator : tenant.http).call(route, { params, body });
const listed = async (route, params) => (await call(route, params)).data;

const press = (name) => (page) => button(page, name).first().click();
const pressIn = (text, name) => (page) => button(row(page, text), name).click();
const menu = (trigger, item) => async (page) => {
  await button(page, trigger).click();
  await page.getByRole('menuitem', { name: item }).click();
};

async function open(page, form) {
  const path = form.at(ids);
  await page.goto(path);
  const key = field(page, "Operator's key");
  if (path === '/tenants') {
    await key.or(button(page, 'New tenant')).waitFor();
    if (await key.isVisible()) await key.fill(stack.operator.key).then(() => key.press('Enter'));
  }
  await form.open?.(page);
  for (const [label, text] of Object.entries(form.type ?? {})) await field(page, label).fill(text);
}

/**
 * By the component that draws each. Someone else sends `theirs` to `route` while the form is open. After a merge the form
 * must send exactly `sent`, and the thing must then be as `stored` says.
 */
const EDITS = {
  EnvironmentForm: {
    at: () => '/environments',
    open: pressIn('Build', 'Edit'),
    type: { 'Allowed hosts': 'a.example.com\nclosed.example.com\nnew.example.com' },
    submit: 'Save environment',
    route: ['updateEnvironment', () => ({ id: ids.environment })],
    theirs: { description: 'Theirs', config: limited('a.example.com') },
    sent: { config: limited('a.example.com', 'new.example.com') },
    stored: { description: 'Theirs', config: limited('a.example.com', 'new.example.com') },
  },
  ProviderForm: {
    at: () => '/settings',
    open: pressIn('spare', 'Edit'),
    type: { 'Context window': '64000' },
    submit: 'Save provider',
    route: ['updateProvider', () => ({ id: ids.provider })],
    theirs: { models: ['first', 'theirs'] },
    sent: { models: [{ id: 'first', context_window: 64_000 }, { id: 'theirs' }] },
    stored: { has_api_key: true },
  },
  EditTenant: {
    at: () => '/tenants',
    open: menu('Manage Test tenant', 'Edit'),
    type: { CPUs: '2' },
    submit: 'Save',
    route: ['updateTenant', () => ({ id: tenant.id })],
    theirs: { quotas: { max_concurrent_turns: 7, sandbox: { processes: 500 } } },
    sent: { quotas: { sandbox: { cpus: 2 } } },
    stored: { quotas: { max_concurrent_turns: 7, sandbox: { cpus: 2, processes: 500 } } },
  },
  StoreForm: {
    at: ({ store }) => `/memory/${store}`,
    open: press('Edit'),
    type: { Name: 'Mine' },
    submit: 'Save store',
    route: ['updateMemoryStore', () => ({ id: ids.store })],
    theirs: { description: 'Theirs' },
    sent: { name: 'Mine' },
    stored: { name: 'Mine', description: 'Theirs' },
  },
  MemoryForm: {
    at: ({ store, memory }) => `/memory/${store}/memories/${memory}`,
    open: press('Edit'),
    type: { Content: 'Mine\ntwo\nthree' },
    submit: 'Save memory',
    route: ['updateMemory', () => ({ id: ids.store, memory: ids.memory })],
    theirs: { path: '/moved.md', content: 'one\ntwo\nTheirs' },
    sent: { content: 'Mine\ntwo\nTheirs' },
    stored: { path: '/moved.md' },
  },
  VaultForm: {
    at: ({ vault }) => `/vaults/${vault}`,
    open: press('Rename'),
    type: { Name: 'Mine' },
    submit: 'Save vault',
    route: ['updateVault', () => ({ id: ids.vault })],
    theirs: { display_name: 'Theirs' },
    clashes: true,
    sent: { display_name: 'Mine' },
  },
  CredentialForm: {
    at: ({ vault }) => `/vaults/${vault}`,
    open: pressIn('OLD_TOKEN', 'Edit'),
    type: { Secret: 'a-newer-secret' },
    submit: 'Save credential',
    route: ['updateCredential', () => ({ id: ids.vault, credential: ids.credential })],
    theirs: { auth: hosts('a.example.com') },
    sent: { auth: { type: 'environment_variable', secret_value: 'a-newer-secret' } },
    stored: { auth: hosts('a.example.com') },
  },
  RoleForm: {
    at: () => '/settings/members',
    async open(page) {
      await pressIn('Colleague', 'Change role')(page);
      await page.locator('[type=radio][value=developer]').check();
    },
    submit: 'Save role',
    route: ['updateMember', () => ({ id: ids.member })],
    theirs: { role: 'viewer' },
    clashes: true,
    sent: { role: 'developer', keep: [] },
    stored: { role: 'developer' },
  },
  ConnectionForm: {
    at: () => '/settings/sso',
    open: press('Edit'),
    type: { Name: 'Mine' },
    submit: 'Save',
    route: ['updateOidcConnection', () => ({ id: ids.connection })],
    theirs: { auto_join: null },
    sent: { name: 'Mine' },
    stored: { name: 'Mine', auto_join: null },
  },
  RenameForm: {
    at: ({ session }) => `/sessions/${session}`,
    open: menu('Session actions', 'Rename'),
    type: { Title: 'Mine' },
    submit: 'Rename',
    route: ['updateSession', () => ({ id: ids.session })],
    theirs: { title: 'Theirs' },
    clashes: true,
    sent: { title: 'Mine' },
  },
  TriageForm: {
    at: ({ finding }) => `/findings/${finding}`,
    type: { Note: 'Mine' },
    submit: 'Save triage',
    route: ['triageFinding', () => ({ id: ids.finding })],
    theirs: { severity: 'low' },
    sent: { note: 'Mine' },
    stored: { note: 'Mine', severity: 'low' },
  },
  Definition: {
    at: ({ agent }) => `/agents/${agent}`,
    open: (page) => field(page, 'Effort').selectOption('Default'),
    type: { Instructions: 'Mine' },
    submit: /^Save as version/,
    route: ['updateAgent', () => ({ id: ids.agent })],
    theirs: { description: 'Theirs' },
    sent: { system: 'Mine', model: { id: 'spare/first', effort: null } },
    stored: { system: 'Mine', description: 'Theirs' },
  },
};

/** `count` gives a number that rises by one with each thing that is made. */
const length =
  (route, params = () => ({})) =>
  async () =>
    (await listed(route, params())).length;
const CREATES = {
  StartDialog: {
    at: () => '/sessions',
    open: press('New session'),
    type: { Task: 'Say hello' },
    submit: 'Start',
    count: length('listSessions'),
  },
  Composer: {
    at: ({ session }) => `/sessions/${session}`,
    type: { Message: 'Once more' },
    submit: /^(Send|Queue)$/,
    count: async () =>
      (await listed('listEvents', { id: ids.session })).filter(({ type }) => type === 'user.message').length,
  },
  NewAgent: { at: () => '/agents/new', type: { Name: 'New' }, submit: 'Create agent', count: length('listAgents') },
  EnvironmentForm: {
    at: () => '/environments',
    open: press('New environment'),
    type: { Name: 'New' },
    submit: 'Save environment',
    count: length('listEnvironments'),
  },
  VaultForm: {
    at: () => '/vaults',
    open: press('New vault'),
    type: { Name: 'New' },
    submit: 'Save vault',
    count: length('listVaults'),
  },
  CredentialForm: {
    at: ({ vault }) => `/vaults/${vault}`,
    open: press('Add credential'),
    type: { 'Variable name': 'NEW_TOKEN', Secret: 'a-new-secret', Hosts: 'a.example.com' },
    submit: 'Save credential',
    count: length('listCredentials', () => ({ id: ids.vault })),
  },
  StoreForm: {
    at: () => '/memory',
    open: press('New store'),
    type: { Name: 'New' },
    submit: 'Save store',
    count: length('listMemoryStores'),
  },
  MemoryForm: {
    at: ({ store }) => `/memory/${store}`,
    open: press('New memory'),
    type: { Path: '/new.md', Content: 'New' },
    submit: 'Save memory',
    count: length('listMemories', () => ({ id: ids.store })),
  },
  DeviceForm: {
    at: () => '/devices',
    open: press('Add device'),
    type: { Name: 'laptop' },
    submit: 'Add and get the command',
    count: length('listDevices'),
  },
  ProviderForm: {
    at: () => '/settings',
    async open(page) {
      await press('Add provider')(page);
      await field(page, 'Base URL').fill(stack.model.url);
    },
    type: { Name: 'new' },
    submit: 'Add and test',
    count: length('listProviders'),
  },
  ProviderTest: {
    at: () => '/settings',
    async open(page) {
      await pressIn('unlisted', 'Test')(page);
      await page.getByRole('dialog').getByRole('checkbox').first().check();
    },
    submit: 'Add 1 model',
    count: async () => (await call('getProvider', { id: ids.unlisted })).models.length,
  },
  InviteForm: {
    at: () => '/settings/members',
    open: press('Invite'),
    type: { Email: 'new@example.com' },
    submit: 'Create link',
    count: length('listInvitations'),
  },
  KeyForm: {
    at: () => '/settings/keys',
    open: press('New key'),
    type: { Name: 'New' },
    submit: 'Create key',
    count: length('listApiKeys'),
  },
  WebhookForm: {
    at: () => '/settings/webhooks',
    async open(page) {
      await press('Add webhook')(page);
      await field(page, 'URL').fill(`${issuer.url}/hook`);
    },
    submit: 'Create webhook',
    count: length('listWebhooks'),
  },
  "a row's button": {
    at: () => '/settings/webhooks',
    submit: 'Send test',
    count: async () => (await listed('listWebhookDeliveries', { id: (await listed('listWebhooks'))[0].id })).length,
  },
  ConnectionForm: {
    at: () => '/settings/sso',
    async open(page) {
      await press('Set up single sign-on')(page);
      await field(page, 'Issuer').fill(issuer.url);
    },
    type: { Name: 'Staff', 'Client ID': 'paddock', 'Client secret': 'a-client-secret' },
    submit: 'Connect',
    count: length('listOidcConnections'),
  },
  InviteAdmin: {
    at: () => '/tenants',
    open: menu('Manage Test tenant', 'Invite'),
    type: { Email: 'second@example.com' },
    submit: 'Get a link',
    count: length('listInvitations'),
  },
  CreateTenant: {
    at: () => '/tenants',
    open: press('New tenant'),
    type: { Name: 'New', "First admin's email": 'first@example.com' },
    submit: 'Create',
    count: length('listTenants'),
  },
};

/** These neither create nor edit: they sign in, answer an approval, delete, or are a part of other forms. */
const NEITHER = /^(sign-in|shell|approvals|forms)\/| (Form|AgentForm|Unlock|DeleteTenant|RemoveForm|TenantRow)$/;

test('every form in the source is walked', () => {
  const components = readdirSync(DASHBOARD, { recursive: true, encoding: 'utf8' })
    .filter((path) => path.endsWith('.tsx'))
    .flatMap((path) =>
      readFileSync(join(DASHBOARD, path), 'utf8')
        .split(/^(?=(?:export )?(?:default )?(?:function|const) )/m)
        .map((source) => ({ path, source, name: /(?:function|const) (\w+)/.exec(source)?.[1] })),
    )
    .filter(({ path, name }) => !NEITHER.test(`${path} ${name}`));
  const namesOf = (pattern) => components.filter(({ source }) => pattern.test(source)).map(({ name }) => name);
  const forms = namesOf(/<(Form|AgentForm|form)\b|component="form"|use(Action|Edit)\([^]*<(Textarea|\w*Input)\b/);
  expect(forms.toSorted()).toEqual(
    [...new Set([...Object.keys({ ...EDITS, ...CREATES }), 'Review'])].filter((name) => /^[A-Z]/.test(name)).toSorted(),
  );
  expect(Object.keys(EDITS)).toEqual(expect.arrayContaining(namesOf(/useEdit\(/)));
  expect(Object.keys(CREATES)).toEqual(expect.arrayContaining(namesOf(/useEdit\([^]*\bcreate:/)));
});

describe('in Chromium', () => {
  beforeAll(async () => {
    tenant = await stack.tenant({ quotas: { private_hosts: [stack.model.host, issuer.host] } });
    admin = await addMember(tenant, 'admin');
    const make = async (route, body, params) => (await call(route, params, body)).id;
    const provider = { type: 'anthropic', base_url: stack.model.url, api_key: stack.model.apiKey };
    stack.model.script(
      calls('submit_finding', { title: 'Open', description: 'A door.', severity: 'high' }),
      says('Done.'),
    );
    const session = await tenant.start('Look');
    await session.ended();
    const vault = await make('createVault', { display_name: 'Keys' });
    const store = await make('createMemoryStore', { name: 'Notes' });
    const secret = { secret_name: 'OLD_TOKEN', secret_value: 'an-old-secret' };
    ids = {
      vault,
      store,
      session: session.id,
      finding: (await listed('listFindings'))[0].id,
      member: (await addMember(tenant, 'approver', { name: 'Colleague' })).id,
      environment: await make('createEnvironment', {
        name: 'Build',
        config: limited('a.example.com', 'closed.example.com'),
      }),
      provider: await make('createProvider', { ...provider, name: 'spare', models: ['first'] }),
      unlisted: await make('createProvider', { ...provider, name: 'unlisted' }),
      agent: await make('createAgent', { name: 'Writer', model: { id: 'spare/first', effort: 'high' } }),
      memory: await make('createMemory', { path: '/a.md', content: 'one\ntwo\nthree' }, { id: store }),
      credential: await make(
        'createCredential',
        { auth: { ...hosts('a.example.com', 'closed.example.com'), ...secret } },
        { id: vault },
      ),
    };
  }, 120_000);

  test('each form that creates does so once, after a double click, a lost reply and another double click', async () => {
    stack.model.respond(() => says('Hello.'));
    browser.tolerate(/status of 502/);
    const page = await browser.as(admin);
    let posts = 0;
    await page.route('**/v1/**', async (route) => {
      const request = route.request();
      const counts = request.method() === 'POST' && !/ws_tickets|providers\/.*\/test/.test(request.url());
      if (!counts || ++posts > 1) return route.fallback();
      await route.fetch();
      return route.fulfill({ status: 502, headers: { 'x-should-retry': 'false' }, body: 'Bad gateway' });
    });
    for (const [name, form] of Object.entries(CREATES)) {
      await open(page, form);
      const before = await form.count();
      const submit = button(page, form.submit).last();
      posts = 0;
      // Both clicks come before the page can draw the button as busy.
      await submit.evaluate((element) => [element.click(), element.click()]);
      await page.getByText('answered 502').first().waitFor();
      expect({ name, posts }).toEqual({ name, posts: 1 });

      // The second click comes after the first has had its answer.
      await submit.hover();
      const { x, y, width, height } = await submit.boundingBox();
      const [reply] = await Promise.all([
        page.waitForResponse(
          (response) => response.status() !== 502 && response.request().method() === 'POST' && posts === 2,
        ),
        submit.click(),
      ]);
      await page.mouse.move(x + width / 2, y + height / 2);
      await page.mouse.down({ clickCount: 2 });
      await page.mouse.up({ clickCount: 2 });
      expect({ name, status: reply.status(), made: (await form.count()) - before, posts }).toEqual({
        name,
        status: 200,
        made: 1,
        posts: 2,
      });
    }
  }, 400_000);

  test('the second click of a double click does nothing, though the button is ready again', async () => {
    const page = await browser.as(admin, { path: '/environments' });
    await button(page, 'New environment').hover();
    await page.mouse.down({ clickCount: 2 });
    await page.mouse.up({ clickCount: 2 });
    await button(row(page, 'Build'), 'Edit').click();
    await button(page, 'Save environment').waitFor();
    expect(await page.getByRole('dialog').getByRole('heading').allInnerTexts()).toEqual(['Edit the environment']);
  }, 60_000);

  test("each form that edits reports another's change, keeps what was typed, and then sends only its own", async () => {
    const auto_join = { domains: ['example.com'], role: 'viewer' };
    const [connection] = await listed('listOidcConnections');
    ids.connection = connection?.id ?? (await call('createOidcConnection', {}, await issuer.register(tenant.http))).id;
    await call('updateOidcConnection', { id: ids.connection }, { auto_join });
    const page = await browser.as(admin);
    for (const [name, form] of Object.entries(EDITS)) {
      const [route, params] = form.route;
      await open(page, form);
      await call(route, params(), form.theirs);
      async function save() {
        const isSave = (response) => response.request().method() === 'POST' && response.url().includes(params().id);
        const [reply] = await Promise.all([page.waitForResponse(isSave), button(page, form.submit).last().click()]);
        const { expected: _expected, version: _version, ...sent } = reply.request().postDataJSON();
        return { name, status: reply.status(), sent, stored: await reply.json() };
      }
      expect(await save()).toMatchObject({ name, status: 409 });
      const conflict = page.getByRole('alert').filter({ hasText: 'while you were editing' });
      expect([name, /You both changed/.test(await conflict.innerText())]).toEqual([name, Boolean(form.clashes)]);
      for (const [label, text] of Object.entries(form.type ?? {}))
        expect(await field(page, label).inputValue()).toBe(text);
      await (name === 'EnvironmentForm' ? expectAccessible : picture)(page, `conflict-${name}`);

      await button(conflict, 'Merge into my edits').click();
      const saved = await save();
      expect(saved).toMatchObject({ name, status: 200, stored: form.stored ?? form.sent });
      expect(saved.sent).toEqual(form.sent);
    }

    // The policy is one text, which `Review` saves whole.
    await page.goto('/policy');
    await page.locator('.cm-content').click();
    await page.keyboard.press('Control+Home');
    await page.keyboard.insertText('# Mine\n');
    await button(page, 'Review and save').click();
    const { version } = await call('putPolicy', {}, 'default: ask\n');
    await button(page, 'Save policy').click();
    await page.getByRole('alert').getByText('while you were editing').waitFor();
    await eventually(async () => (await page.locator('.cm-content').innerText()).includes('# Mine'));
    expect(await call('getPolicy')).toMatchObject({ version });
  }, 400_000);
});
