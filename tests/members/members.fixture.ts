import { once } from 'node:events';
import { WebSocket } from 'ws';
import { PASSWORD, Tab, tokenOf, type Http, type TestTenant } from '#testing';

/** Opens a socket with these headers, and rejects with the status if the upgrade is refused. */
export async function openSocket({ url }: Http, headers: Record<string, string>, query = '') {
  const socket = new WebSocket(`${url.replace('http', 'ws')}/v1/ws${query}`, { headers });
  const closed = new Promise<number>((resolve) => socket.once('close', resolve));
  await once(socket, 'open');
  async function ask(event: string, data: object): Promise<unknown> {
    socket.send(JSON.stringify({ event, data: { id: 1, ...data } }));
    const [frame] = await once(socket, 'message');
    return JSON.parse(String(frame));
  }
  return { ask, closed, close: () => socket.close() };
}

export const invite = async ({ http }: TestTenant, email: string, role = 'viewer'): Promise<string> =>
  tokenOf(await http.call('inviteMember', { body: { email, role } }));

export async function signIn({ url }: Http, email: string, password = PASSWORD): Promise<Tab> {
  const tab = new Tab(url);
  await tab.call('signIn', { body: { email, password } });
  return tab;
}

export const tenantsOf = async (tab: Tab): Promise<string[]> =>
  (await tab.call('whoAmI')).memberships.map(({ tenant }) => tenant.id);

/** The audit entries whose action matches, oldest first. */
export async function trail({ http }: TestTenant, about: RegExp) {
  const { data } = await http.call('listAudit', { query: { limit: 1000 } });
  return data.filter(({ action }) => about.test(action)).toSorted((a, b) => (a.id < b.id ? -1 : 1));
}
