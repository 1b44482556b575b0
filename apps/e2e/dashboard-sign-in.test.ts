import { bash, says } from '#testing';
import { expectAccessible, useBrowser } from './browser.fixture.ts';
import { account, useIssuer } from './issuer.fixture.ts';
import { useStack } from './stack.fixture.ts';

const stack = useStack();
const browser = useBrowser(stack);
const issuer = useIssuer();

beforeEach(() => browser.tolerate(new RegExp(`^A request left the gateway: ${issuer.url}/`)));

const newTenant = () => stack.tenant({ quotas: { private_hosts: [issuer.host] } });

async function signInAs(page, visitor) {
  issuer.visitor = visitor;
  await page.getByRole('button', { name: 'Continue with Example ID' }).click();
  await page.getByRole('button', { name: 'Confirm' }).click();
}

test("single sign-on from an approval's link says why it failed, and then returns to that approval", async () => {
  const tenant = await newTenant();
  await issuer.connect(tenant.http, { auto_join: { domains: ['example.com'], role: 'approver' } });
  stack.model.script(bash('touch report'), says('Done.'));
  const session = await tenant.startAsking('go');
  const approval = await session.approval();

  const page = await browser.open(approval.url);
  await signInAs(page, null);
  await page.getByText('The sign-in was cancelled').waitFor();
  await expectAccessible(page, 'sign-in-oidc');

  await signInAs(page, account({ name: 'An approver' }));
  await page.getByText('touch report').first().waitFor();
  expect(page.url()).toBe(approval.url);
  await page.getByRole('button', { name: /^Allow once/ }).click();
  await session.ended();
  const decided = await tenant.http.call('getApproval', { params: { id: approval.id } });
  expect(decided).toMatchObject({ status: 'allowed', decided_by: { type: 'member', name: 'An approver' } });
});

test('an invitation is accepted by single sign-on, and survives a try that fails', async () => {
  const [tenant, visitor] = [await newTenant(), account()];
  await issuer.connect(tenant.http);
  const { url } = await tenant.http.call('inviteMember', { body: { email: visitor.email, role: 'developer' } });
  const page = await browser.open(url);
  await signInAs(page, account());
  await page.getByText('This link is for another email').waitFor();
  await expectAccessible(page, 'invitation-oidc');

  await page.context().clearCookies();
  await signInAs(page, visitor);
  await page.getByRole('heading', { name: 'Inbox' }).waitFor();
  expect((await tenant.http.call('listMembers')).data).toMatchObject([{ email: visitor.email, role: 'developer' }]);
});
