import { bash, calls, hold, message, PIXEL_PNG, says } from '#testing';
import { range } from '../fixtures/faults.fixture.ts';
import { useStack, useTenant } from '../fixtures/stack.fixture.ts';

const stack = useStack();
const tenant = useTenant(stack);
const userTexts = (request) => request.messages.filter(({ role }) => role === 'user').map(({ text }) => text);
const lastResults = (request) => request.messages.findLast(({ role }) => role === 'tool').results;

describe('messages', () => {
  test('a message that arrives during a turn is stored at once and waits for the next turn', async () => {
    const gate = hold();
    stack.model.script([gate, bash('true')], says('First done.'), says('Second done.'));
    const session = await tenant.start('first');
    await gate.reached;
    const [queued] = await session.send('second');
    expect(queued).toMatchObject({ processed_at: null, paddock: { turn_id: null, actor: { type: 'api_key' } } });
    gate.release();
    const turns = [await session.ended(), await session.ended()];

    expect(stack.model.requests.map(userTexts)).toEqual([['first'], ['first'], ['first', 'second']]);
    const stored = await session.events('user.message');
    expect(stored.map(({ paddock }) => paddock.turn_id)).toEqual(turns.map(({ paddock }) => paddock.turn_id));
    const { data } = await session.http.call('listTurns', { params: session.params });
    expect(data).toMatchObject([
      { outcome: 'completed', steps: 2 },
      { outcome: 'completed', steps: 1 },
    ]);
    expect((await session.events()).map(({ paddock }) => paddock.seq)).toEqual(
      (await session.events()).map((_event, index) => index + 1),
    );
  });

  test('a steer joins the running turn, even when the model was about to finish', async () => {
    const gate = hold();
    stack.model.script([gate, says('Done.')], says('Done, in French.'));
    const session = await tenant.start('write it');
    const { paddock } = await session.next('turn.started');
    await gate.reached;
    const wrong = { events: [message('no', { delivery: 'steer', expected_turn_id: 'turn_other' })] };
    expect(await session.http.refusal('sendEvents', { params: session.params, body: wrong })).toMatchObject({
      status: 409,
      code: 'turn_mismatch',
    });
    await session.send('in French', { delivery: 'steer', expected_turn_id: paddock.turn_id });
    gate.release();

    expect(await session.ended()).toMatchObject({
      outcome: 'completed',
      steps: 2,
      paddock: { turn_id: paddock.turn_id },
    });
    expect(userTexts(stack.model.requests[1])).toEqual(['write it', 'in French']);
  });

  test('a full queue refuses the whole batch and keeps what it had accepted', async () => {
    const gate = hold();
    stack.model.script([gate, says('One.')], says('Two.'));
    const session = await tenant.start('go');
    await gate.reached;
    const waiting = range(1, 99).map(String);
    await session.post(...waiting.map((text) => message(text)));
    const refusal = await session.http.refusal('sendEvents', {
      params: session.params,
      body: { events: [message('c'), message('d')] },
    });
    expect(refusal).toMatchObject({ status: 429, message: expect.stringContaining('PADDOCK_MAX_QUEUED_INPUTS') });
    expect(refusal.headers.get('x-should-retry')).toBe('false');
    gate.release();
    await session.ended();
    await session.ended();
    expect(userTexts(stack.model.requests[1]).join('\n')).toBe(['go', ...waiting].join('\n'));
  });

  test('an image reaches the model', async () => {
    stack.model.script(says('A pixel.'));
    const session = await tenant.session();
    await session.post({
      type: 'user.message',
      content: [{ type: 'image', source: { type: 'base64', media_type: 'image/png', data: PIXEL_PNG } }],
    });
    await session.ended();
    expect(stack.model.requests[0].messages[0].images).toEqual([{ mediaType: 'image/png', data: PIXEL_PNG }]);
  });

  test('NUL and half a character are made storable wherever they appear, and backslash text is left alone', async () => {
    stack.model.script(
      [says('a\0b'), calls('bash', { command: 'true', 'k\0ey': 1 }), bash('head -c 8 /dev/zero')],
      says('Fine.'),
    );
    const session = await tenant.start('x\0y \ud83d \\u0000', { title: 't\0', metadata: { 'k\0': 'v\0' } });
    expect(await session.ended()).toMatchObject({ outcome: 'completed' });
    expect(userTexts(stack.model.requests[0])).toEqual(['x␀y \ufffd \\u0000']);
    expect((await session.events('agent.message'))[0].content).toEqual([{ type: 'text', text: 'a␀b' }]);
    expect(Object.keys((await session.events('agent.tool_use'))[0].input)).toEqual(['command', 'k␀ey']);
    expect(lastResults(stack.model.requests[1])[1].text).toMatch(/binary/i);
    expect(await session.http.call('getSession', { params: session.params })).toMatchObject({
      title: 't␀',
      metadata: { 'k␀': 'v␀' },
    });
  });
});

describe('interrupts', () => {
  test('an interrupt during a command stops it, and every call of the step gets a result', async () => {
    stack.model.script([bash('touch begun; sleep 60'), bash('touch never')], says('Hello.'));
    const session = await tenant.start('go');
    await session.fileAppears('begun');
    await session.interrupt();
    expect(await session.ended()).toMatchObject({ outcome: 'interrupted' });
    expect(await session.next('session.status_idle')).toMatchObject({ stop_reason: { type: 'end_turn' } });
    await session.send('hi');
    expect(await session.ended()).toMatchObject({ outcome: 'completed' });

    expect(await session.results()).toMatchObject([
      { outcome: 'unknown', text: expect.stringContaining('interrupted, outcome unknown') },
      { outcome: 'not_started', text: expect.stringContaining('did not run') },
    ]);
    expect(await session.file('never')).toBeNull();
  });

  test('an interrupt during a model request closes the connection to the provider and keeps the next message', async () => {
    const gate = hold();
    stack.model.script([says('Half a tho'), gate], says('Hello.'));
    const session = await tenant.start('go');
    await gate.reached;
    await session.post({ type: 'user.interrupt' }, message('hi'));
    await stack.model.requests[0].closed;
    expect([await session.ended(), await session.ended()]).toMatchObject([
      { outcome: 'interrupted' },
      { outcome: 'completed' },
    ]);
    expect(await session.events('agent.message')).toMatchObject([
      { content: [{ text: 'Half a tho' }] },
      { content: [{ text: 'Hello.' }] },
    ]);
  });

  test('an interrupt that comes before the worker stops the turn before any request, and one with nothing to stop does nothing', async () => {
    stack.model.script(says('Hello.'));
    const session = await tenant.session();
    await session.post(message('go'), { type: 'user.interrupt' });
    expect(await session.ended()).toMatchObject({ outcome: 'interrupted', steps: 0 });
    await session.post({ type: 'user.interrupt' }, message('hi'));
    expect(await session.ended()).toMatchObject({ outcome: 'completed' });
    expect(stack.model.requests).toHaveLength(1);
  });
});

describe('calls that need an approval', () => {
  test('calls that are answered in reverse order still run and are reported in call order', async () => {
    const tools = [
      { type: 'agent_toolset_20260401', configs: [{ name: 'bash', permission_policy: { type: 'always_ask' } }] },
    ];
    stack.model.script(
      [calls('write', { file_path: 'log', content: 'one\n' }), bash('echo two >> log'), bash('echo three >> log')],
      says('Done.'),
    );
    const session = await tenant.start('go', { agent: await tenant.agent({ tools }) });
    const [second, third] = [await session.approval(), await session.approval()];
    const waiting = async () => (await session.next('session.status_idle')).stop_reason.event_ids;
    expect(await waiting()).toEqual([second.tool_use_id, third.tool_use_id]);
    await session.decide(third, 'deny', { reason: 'Two are enough.' });
    expect(await waiting()).toEqual([second.tool_use_id]);
    await session.decide(second, 'allow');
    await session.ended();

    expect(await session.file('log')).toBe('one\ntwo\n');
    const results = lastResults(stack.model.requests[1]);
    expect(results.map(({ callId }) => callId)).toEqual((await session.events('agent.tool_use')).map(({ id }) => id));
    expect(results.map(({ isError }) => isError)).toEqual([false, false, true]);
    expect(results[2].text).toContain('Two are enough.');
  });

  test.each([
    {
      ending: 'denied',
      says: /Denied by the approver.*Not now/,
      end: (session, approval) => session.decide(approval, 'deny', { reason: 'Not now', interrupt: true }),
    },
    { ending: 'cancelled', says: /interrupted before this call started/, end: (session) => session.interrupt() },
    { ending: 'expired', says: /expired/, end: () => undefined },
  ])(
    'an approval that is $ending gives one result that says so, and the session goes on',
    async ({ ending, says: text, end }) => {
      stack.model.script(bash('touch ran'));
      stack.model.respond(() => says('Understood.'));
      const policy = { approvals: { expire_after_seconds: ending === 'expired' ? 1 : 600 } };
      const session = await (await stack.tenant({ policy })).startAsking('go');
      const approval = await session.approval();
      await end(session, approval);
      await session.ended();
      await session.send('continue');
      expect(await session.ended()).toMatchObject({ outcome: 'completed' });

      expect(lastResults(stack.model.requests.at(-1))).toMatchObject([
        { isError: true, text: expect.stringMatching(text) },
      ]);
      expect(await session.results()).toHaveLength(1);
      expect(await session.file('ran')).toBeNull();
      const late = await session.http.refusal('decideApproval', {
        params: { id: approval.id },
        body: { decision: 'allow' },
      });
      expect(late).toMatchObject({ status: 409, message: expect.stringContaining(ending) });
    },
  );

  test('a message waits behind an approval and does not answer it', async () => {
    stack.model.script(bash('true'), says('One.'), says('Two.'));
    const session = await tenant.startAsking('go');
    const approval = await session.approval();
    await session.send('yes, allow it', { delivery: 'steer' });
    expect(await session.http.call('getSession', { params: session.params })).toMatchObject({
      status: 'idle',
      paddock: { waiting: true },
    });
    expect(await session.decide(approval, 'deny')).toMatchObject({ status: 'denied' });
    await session.ended();
    expect(stack.model.requests[1].messages.map(({ role }) => role)).toEqual(['user', 'assistant', 'tool', 'user']);
  });

  test('an unattended session denies them, even a call that is already pending', async () => {
    stack.model.script(bash('touch a'), bash('touch b'), says('Could not.'));
    const session = await tenant.startAsking('go');
    const approval = await session.approval();
    await session.http.call('updateSession', { params: session.params, body: { paddock: { unattended: true } } });
    await session.ended();
    const denied = { outcome: 'denied', text: expect.stringContaining('unattended') };
    expect(await session.results()).toMatchObject([denied, denied]);
    expect(await session.http.call('getApproval', { params: { id: approval.id } })).toMatchObject({
      status: 'cancelled',
    });
  });
});

describe('the sandbox in a turn', () => {
  test('read_only holds for one turn: nothing is written, and writing tools are not offered', async () => {
    stack.model.script(
      [bash('touch a'), calls('write', { file_path: 'b', content: '' })],
      says('No.'),
      bash('touch c'),
      says('Yes.'),
    );
    const session = await tenant.session();
    await session.send('look', { mode: 'read_only' });
    await session.ended();
    await session.send('now write');
    await session.ended();

    const offered = stack.model.requests.map(({ tools }) => tools.map(({ name }) => name).join());
    expect([offered[0], offered[2]]).toEqual([
      'bash,read,glob,grep,web_fetch,job,wait_for_job,monitor,recall,submit_finding,delegate,update_plan',
      'bash,read,write,edit,glob,grep,web_fetch,job,wait_for_job,monitor,remember,recall,submit_finding,delegate,update_plan',
    ]);
    expect(await session.results()).toMatchObject([
      { text: expect.stringContaining('Read-only file system') },
      { outcome: 'denied' },
      { isError: false },
    ]);
    expect(
      (await session.http.call('readWorkspace', { params: session.params })).entries.map(({ name }) => name),
    ).toEqual(['c']);
  });

  test('the directory, variables and functions carry over between turns', async () => {
    stack.model.script(
      bash('mkdir app; cd app; export STAGE=two; show() { echo $PWD $STAGE $n; }'),
      bash('n=3'),
      says('One.'),
      bash('show'),
      says('Two.'),
    );
    const session = await tenant.start('one');
    await session.ended();
    await session.send('two');
    await session.ended();
    expect((await session.results())[2].text).toContain('/workspace/app two 3');
  });

  test("an environment's variables reach commands, and the policy knows them", async () => {
    const own = await stack.tenant();
    const rules = [{ name: 'safe', decision: 'allow', command: ['printenv'] }];
    await own.http.call('putPolicy', { body: { default: 'deny', rules } });
    const body = { name: 'Builds', paddock: { variables: { STAGE: "it's $two" } } };
    const { id } = await own.http.call('createEnvironment', { body });
    stack.model.script(bash('printenv STAGE'), says('One.'), bash('printenv STAGE'), says('Two.'));
    const session = await own.start('one', { environment_id: id });
    await session.ended();
    await own.http.call('updateEnvironment', {
      params: { id },
      body: { paddock: { variables: { LD_PRELOAD: 'a.so' } } },
    });
    await session.send('two');
    await session.ended();
    const texts = (await session.results()).map(({ text }) => text);
    expect(texts).toEqual(["it's $two\n", expect.stringContaining('LD_PRELOAD changed')]);
  });

  test('an unknown tool and a wrong input are explained to the model, and nothing is asked', async () => {
    stack.model.script([calls('launch', {}), calls('read', { name: 'x' }), calls('bash', '[1]')], says('Sorry.'));
    const session = await tenant.startAsking('go');
    expect(await session.ended()).toMatchObject({ outcome: 'completed' });
    expect((await session.results()).map(({ text }) => text)).toEqual([
      expect.stringContaining('no tool named "launch"'),
      expect.stringContaining('file_path'),
      expect.stringContaining('not a JSON object'),
    ]);
  });
});
