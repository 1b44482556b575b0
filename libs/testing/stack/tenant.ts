import type { Role } from '#protocol';
import { Http } from './http.ts';
import { TestSession } from './session.ts';

export const toolset = (permission: 'always_allow' | 'always_ask' | 'auto' = 'always_allow') => [
  { type: 'agent_toolset_20260401' as const, default_config: { permission_policy: { type: permission } } },
];

export class TestTenant {
  constructor(
    readonly id: string,
    /** Uses the tenant's first admin key. */
    readonly http: Http,
  ) {}

  async withRole(role: Role): Promise<Http & { id: string }> {
    const { id, key } = await this.http.call('createApiKey', { body: { name: `A ${role}`, role } });
    return Object.assign(new Http(this.http.url, key), { id });
  }

  /** An agent on the tenant's default model that has every tool. */
  async agent(fields: object = {}): Promise<string> {
    const { data } = await this.http.call('listModels');
    const body = { name: 'Test agent', model: data[0]?.id, tools: toolset(), ...fields };
    return (await this.http.call('createAgent', { body })).id;
  }

  async session(fields: object = {}): Promise<TestSession> {
    return new TestSession(this.http, (await this.http.call('createSession', { body: fields })).id);
  }

  async start(text: string, fields?: object): Promise<TestSession> {
    const session = await this.session(fields);
    await session.send(text);
    return session;
  }

  /** Starts a session in which every tool call needs an approval. */
  async startAsking(text: string, fields?: object): Promise<TestSession> {
    return this.start(text, { agent: await this.agent({ tools: toolset('always_ask') }), ...fields });
  }
}
