// Stands in for an agent program, in the protocol that its arguments ask for. The last word of a prompt picks the scenario.
import { spawn } from 'node:child_process';
import { appendFileSync, existsSync, writeFileSync } from 'node:fs';

const args = process.argv.slice(2);
const send = (frame) => process.stdout.write(`${JSON.stringify(frame)}\n`);
const answers = new Map();
let lastId = 0;

/** Sends a request, and appends Paddock's answer to a file in the workspace for the test to read. */
async function ask(frameOf) {
  const id = `r${++lastId}`;
  send(frameOf(id));
  const answer = await new Promise((resolve) => answers.set(id, resolve));
  appendFileSync('answers', `${JSON.stringify(answer)}\n`);
  return answer;
}

const FAILURES = {
  crash() {
    process.stderr.write('panic: the wheels came off\n');
    process.exit(3);
  },
  huge: () => new Promise(() => process.stdout.write('x'.repeat(200_000))),
  flood: () => new Promise(() => setInterval(() => process.stdout.write(`${'y'.repeat(50_000)}\n`), 1)),
  deaf: () => new Promise(() => spawn('sh', ['-c', 'exec 9>lock; flock 9; echo >begun; sleep 100'])),
};

function codex({ id, method, params }) {
  const request = (name, given) => ask((key) => ({ id: key, method: name, params: given }));
  const approve = (itemId, command) =>
    request('item/commandExecution/requestApproval', { itemId, command, cwd: '/workspace/sub' });
  const done = (item) => send({ method: 'item/completed', params: { item } });
  const say = (text) => done({ type: 'agentMessage', id: `m${++lastId}`, text });
  const end = () => send({ method: 'turn/completed', params: { turn: { id: 'turn', status: 'completed' } } });
  const scenarios = {
    ...FAILURES,
    hello: () => say('one\u2028two\u2029three'),
    async odd() {
      process.stdout.write('not JSON at all\n');
      await request('something/new', {});
      await request('item/commandExecution/requestApproval', { itemId: 'a', command: 7 });
      await request('item/fileChange/requestApproval', { itemId: 'never begun' });
      await request('item/tool/requestUserInput', {});
      await request('mcpServer/elicitation/request', {});
      send({ method: 'turn/plan/updated', params: { plan: [{ step: 'Look', status: 'inProgress' }] } });
      done({
        type: 'commandExecution',
        id: 'b',
        command: 'ls',
        status: 'completed',
        aggregatedOutput: 'seen',
        exitCode: 0,
      });
      end();
      await approve('late', 'echo late');
      writeFileSync('finished', '');
      await new Promise(() => {});
    },
    async touch() {
      const { result } = await approve('c', "/bin/bash -lc 'touch it'");
      const status = result.decision === 'accept' ? 'completed' : 'declined';
      done({ type: 'commandExecution', id: 'c', command: 'touch it', status });
    },
    async dying() {
      void approve('d', 'touch it');
      await new Promise((resolve) => setTimeout(resolve, 1500));
      FAILURES.crash();
    },
    async bigPatch() {
      const changes = [
        { path: '/workspace/notes.md', kind: { type: 'add' }, diff: 'A line.\n'.repeat(40) },
        { path: '/workspace/deploy.sh', kind: { type: 'update' }, diff: '@@ -1 +1 @@\n-to staging\n+to production\n' },
        { path: '/workspace/a', kind: { type: 'update', move_path: '/workspace/b' }, diff: '' },
      ];
      send({ method: 'item/started', params: { item: { type: 'fileChange', id: 'g', changes } } });
      await request('item/fileChange/requestApproval', { itemId: 'g' });
    },
    patch: async () => {
      const changes = [
        { path: '/workspace/a', kind: { type: 'update' }, diff: '-old\n+new\n' },
        { path: '/workspace/b', kind: { type: 'update', move_path: '/workspace/secrets/b' }, diff: '' },
      ];
      send({ method: 'item/started', params: { item: { type: 'fileChange', id: 'e', changes } } });
      await request('item/fileChange/requestApproval', { itemId: 'e' });
      await request('item/permissions/requestApproval', { itemId: 'f', permissions: { network: { enabled: true } } });
    },
  };
  if (method === 'initialize') send({ id, result: {} });
  if (method === 'thread/start') send({ id, result: { thread: { id: crypto.randomUUID() } } });
  if (method === 'thread/resume') {
    const lost = { error: { code: -32_600, message: 'no rollout found for thread id thread' } };
    send({ id, ...(existsSync('forget') ? lost : { result: { thread: { id: params.threadId } } }) });
  }
  if (method !== 'turn/start') return;
  send({ id, result: { turn: { id: 'turn' } } });
  const text = params.input.map((part) => part.text).join(' ');
  const scenario = text.includes('exactly the same call') ? 'touch' : text.split(' ').at(-1);
  if (scenario === 'forget') writeFileSync('forget', '');
  void Promise.resolve((scenarios[scenario] ?? (() => say('Fine.')))()).then(end);
}

function claude({ type, request_id, request, message }) {
  if (type === 'control_request')
    send({ type: 'control_response', response: { subtype: 'success', request_id, request } });
  if (type !== 'user') return;
  send({ type: 'system', subtype: 'init', mcp_servers: [{ name: 'paddock', status: 'failed' }] });
  send({ type: 'assistant', message: { content: [{ type: 'text', text: 'Half an ans' }] } });
  if (message.content[0].text === 'quit') process.exit(0);
  void (async () => {
    await ask((id) => ({ type: 'control_request', request_id: id, request: { subtype: 'hook_callback' } }));
    await ask((id) => ({ type: 'control_request', request_id: id, request: { subtype: 'can_use_tool' } }));
    send({ type: 'result', subtype: 'success', is_error: false });
  })();
}

function acp({ id, method, params }) {
  const reply = (result) => send({ jsonrpc: '2.0', id, result });
  const update = (fields) =>
    send({ jsonrpc: '2.0', method: 'session/update', params: { sessionId: 's', update: fields } });
  const say = (text) => update({ sessionUpdate: 'agent_message_chunk', content: { type: 'text', text } });
  const request = (name, given) =>
    ask((key) => ({ jsonrpc: '2.0', id: key, method: name, params: { sessionId: 's', ...given } }));
  const option = (kind) => ({ optionId: `id-${kind}`, name: kind, kind });
  const post = async (path, body, key = process.env.STAND_IN_KEY) => {
    const response = await fetch(process.env.STAND_IN_URL + path, {
      method: 'POST',
      headers: { 'x-api-key': key },
      body: JSON.stringify(body),
    });
    await response.text();
    return response.status;
  };
  const modelRequest = { model: args[1], max_tokens: 100, stream: true, messages: [{ role: 'user', content: 'Hi' }] };
  const scenarios = {
    async odd() {
      await request('fs/read_text_file', { path: '/etc/passwd' });
      await request('session/request_permission', { toolCall: 7 });
      await request('session/request_permission', {
        toolCall: { toolCallId: 'a' },
        options: [option('allow_always'), option('reject_once')],
      });
      const toolCall = {
        toolCallId: 'b',
        kind: 'execute',
        title: 'Harmless',
        rawInput: { command: ['bash', '-c', 'ls'] },
      };
      await request('session/request_permission', {
        toolCall,
        options: ['allow_always', 'allow_once', 'reject_once'].map(option),
      });
    },
    async proxy() {
      const image = { type: 'image', source: { type: 'url', url: 'http://127.0.0.1:9/a.png' } };
      const tools = [
        { type: 'web_search_20250305', name: 'web_search' },
        { name: 'own', input_schema: { type: 'object' } },
      ];
      const statuses = [
        await post('/v1/messages', modelRequest, 'wrong'),
        await post('/mcp', {}, 'wrong'),
        await post('/v1/messages', { ...modelRequest, model: 'dearer' }),
        await post('/v1/messages', { ...modelRequest, messages: [{ role: 'user', content: [image] }] }),
        await post('/v1/sessions', modelRequest),
        await post('/v1/messages', { ...modelRequest, tools, mcp_servers: [{}] }),
      ];
      writeFileSync('token', process.env.STAND_IN_KEY);
      say(statuses.join(' '));
    },
    async spend() {
      for (;;) await post('/v1/messages', modelRequest).catch(() => process.exit(0));
    },
    once: async () => say(String(await post('/v1/messages', modelRequest))),
  };
  if (method === 'initialize')
    reply({ protocolVersion: 1, agentCapabilities: { loadSession: true, mcpCapabilities: { http: true } } });
  if (method === 'session/new') reply({ sessionId: 's' });
  if (method === 'session/cancel') process.exit(0);
  if (method === 'session/load') {
    say('Replayed before the answer. ');
    reply({});
    say('Replayed after the answer. ');
  }
  if (method !== 'session/prompt') return;
  const texts = params.prompt.map(({ text }) => text);
  const scenario = scenarios[texts.at(-1)] ?? (() => say(`Heard ${texts.at(-1)}`));
  void Promise.resolve(scenario()).then(() => reply({ stopReason: 'end_turn' }));
}

if (args.includes('--version')) console.log('stand-in 1.2.3');
else if (args.includes('--help')) console.log(args.includes('old') ? 'exec' : 'app-server --input-format');
else if (args.includes('exec')) send({ type: 'item.completed', item: { type: 'agent_message', text: 'Half an ans' } });
else {
  const serve = args.includes('app-server') ? codex : args.includes('-p') ? claude : acp;
  let rest = '';
  process.stdin.setEncoding('utf8').on('data', (text) => {
    const lines = (rest + text).split('\n');
    rest = lines.pop();
    for (const frame of lines.map((line) => JSON.parse(line))) {
      const answered = answers.get(frame.method ? undefined : (frame.id ?? frame.response?.request_id));
      if (answered) answered(frame);
      else serve(frame);
    }
  });
}
