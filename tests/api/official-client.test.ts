import { bash, says, thinks, toolset } from '#testing';
import { officialClient, useStack } from '../fixtures/stack.fixture.ts';

describe.each([
  ['Postgres, and a plain database user', undefined],
  ['Redis, and a superuser', { queue: 'redis', owner: 'superuser' }],
])('with the queue on %s', (_name, options) => {
  const stack = useStack(options);

  test.each(['anthropic', 'openai', 'google', 'openai_compatible'])(
    'the official client completes a turn with a call and an approval, on the %s format',
    async (provider) => {
      const client = officialClient((await stack.tenant({ provider })).http);
      stack.model.script(
        [thinks('A file is wanted.'), says('I will write it.'), bash('echo hello > note; cat note')],
        says('The note says hello.'),
      );
      const agent = await client.agents.create({
        name: 'Writer',
        model: 'scripted-1',
        system: 'Be brief.',
        tools: toolset('always_ask'),
      });
      const environment = await client.environments.create({ name: 'Plain' });
      const session = await client.sessions.create({ agent: agent.id, environment_id: environment.id });

      const stream = await client.sessions.events.stream(session.id);
      await client.sessions.events.send(session.id, {
        events: [{ type: 'user.message', content: [{ type: 'text', text: 'Write a note.' }] }],
      });
      const seen = [];
      for await (const event of stream) {
        seen.push(event);
        if (event.type !== 'session.status_idle') continue;
        if (event.stop_reason.type !== 'requires_action') break;
        const events = event.stop_reason.event_ids.map((id) => ({
          type: 'user.tool_confirmation',
          tool_use_id: id,
          result: 'allow',
        }));
        await client.sessions.events.send(session.id, { events });
      }

      expect(seen.map(({ type }) => type)).toEqual([
        'user.message',
        'session.status_running',
        'span.model_request_start',
        'agent.thinking',
        'agent.message',
        'agent.tool_use',
        'span.model_request_end',
        'session.status_idle',
        'user.tool_confirmation',
        'session.status_running',
        'agent.tool_result',
        'span.model_request_start',
        'agent.message',
        'span.model_request_end',
        'session.usage',
        'session.status_idle',
      ]);
      expect(seen[5]).toMatchObject({ name: 'bash', evaluated_permission: 'ask', evaluation: { type: 'always_ask' } });
      expect(seen[10]).toMatchObject({
        tool_use_id: seen[5].id,
        is_error: false,
        content: [{ text: expect.stringContaining('hello') }],
      });
      expect(seen[12].content).toEqual([{ type: 'text', text: 'The note says hello.' }]);
      expect(seen[15].stop_reason).toEqual({ type: 'end_turn' });
      expect(stack.model.requests.map(({ format }) => format)).toEqual([provider, provider]);
      expect(stack.model.requests[0].system).toContain('Be brief.');

      const listed = [];
      for await (const event of client.sessions.events.list(session.id, { limit: 5 })) listed.push(event);
      expect(listed.slice(1)).toEqual(seen.slice(1));
      expect(listed[0]).toMatchObject({
        id: seen[0].id,
        processed_at: expect.any(String),
        paddock: { turn_id: seen[1].paddock.turn_id },
      });
      expect(await client.sessions.retrieve(session.id)).toMatchObject({
        status: 'idle',
        usage: { output_tokens: seen[14].usage.output_tokens },
      });
    },
  );
});
