import fc from 'fast-check';
import { z } from 'zod';
import { callIdOf, isCall, isResult, newId, SessionEvent, approvalResolvedEvents, SYSTEM, textOf } from '#protocol';
import { answered, childTask, EMPTY_STATE, foldAll } from '../index.ts';
import { modelNamed, policy, SimulatedSession, words } from '../session.fixture.ts';

const policies = policy({
  rules: [
    { name: 'delete', decision: 'ask', command: ['rm'] },
    { name: 'push', decision: 'deny', command: ['git push'] },
    { name: 'careful', decision: 'ask', tool: ['careful_delegate', 'custom:refund'] },
  ],
});
const tool = (name, effect, remote) => ({
  name,
  effect,
  remote,
  description: name,
  inputSchema: { type: 'object' },
  input: z.looseObject({}),
});
const tools = [
  tool('bash', 'runs'),
  tool('read', 'reads'),
  tool('delegate', 'runs', { parallel: true }),
  tool('careful_delegate', 'runs', { parallel: true }),
  tool('device_call', 'runs', { mayRefuse: true }),
];
const remote = ({ name }) => tools.find((each) => each.name === name)?.remote;
const permission_policy = { type: 'always_allow' };
const agent = {
  skills: [{ skill_id: 'skill_1' }],
  tools: [
    { type: 'agent_toolset_20260401', default_config: { enabled: true, permission_policy }, configs: [] },
    ...['look_up', 'refund'].map((name) => ({
      type: 'custom',
      name,
      description: name,
      input_schema: {},
      permission_policy,
    })),
  ],
};
const call = (name, input, more) => ({ type: 'call', name, input, ...more });
const reply = (parts, stop = 'end') => ({ kind: 'replied', parts, stop, usage: null });
const answerTo = (id) => words(`answer to ${id}`);
const DONE = reply(words('Done.'));

const CALLS = [
  ...['ls', 'rm a', 'rm b', 'git push'].map((command) => call('bash', { command })),
  ...['read', 'none', 'delegate', 'delegate', 'delegate', 'careful_delegate', 'device_call', 'look_up', 'refund'].map(
    (name) => call(name, {}),
  ),
];
const attempts = fc.oneof(
  fc.constant(DONE),
  { weight: 3, arbitrary: fc.shuffledSubarray(CALLS, { maxLength: 5 }).map((calls) => reply(calls)) },
  fc.constant(reply([call('bash', {}, { broken: 'cut_off' })], 'length')),
  fc
    .constantFrom('unavailable', 'overflow', 'signature', 'rejected', 'billing')
    .map((cause) => ({ kind: 'failed', cause, message: cause, usage: null })),
);
const actions = fc.oneof(
  { weight: 16, arbitrary: attempts.map((attempt) => ({ work: attempt })) },
  { weight: 3, arbitrary: fc.constantFrom({ send: 'queue' }, { send: 'steer' }) },
  {
    weight: 4,
    arbitrary: fc.record({ settle: fc.constantFrom('allowed', 'allowed', 'denied', 'expired'), last: fc.boolean() }),
  },
  {
    weight: 6,
    arbitrary: fc.record({ handOff: fc.boolean(), answer: fc.boolean(), serve: fc.boolean(), last: fc.boolean() }),
  },
  { weight: 3, arbitrary: fc.constantFrom({ interrupt: true }, { crash: true }, { crash: true }, { sleepMs: 1e8 }) },
);

/** A session with one worker that can die at any point. */
class Simulation extends SimulatedSession {
  requests = [];
  effect = null;

  constructor() {
    const model = { ok: true, info: modelNamed('test/model', { contextWindow: 3000 }) };
    const limits = { maxSteps: 20, maxOutputTokens: 500, maxJsonDepth: 64, attempts: 3, maxRetryWaitMs: 60_000 };
    super({ agent, model, tools, policies, limits });
  }

  of(type) {
    return this.log.map(({ event }) => event).filter((event) => event.type === type);
  }

  ids(type, field = 'tool_use_id') {
    return this.of(type)
      .flatMap((event) => event[field])
      .toSorted();
  }

  get pending() {
    const settled = this.of('approval.resolved').map(({ approval_id }) => approval_id);
    return this.of('approval.requested').filter(({ approval_id }) => !settled.includes(approval_id));
  }

  settle(asked, status) {
    if (asked)
      for (const draft of approvalResolvedEvents(
        { id: asked.approval_id, toolUseId: asked.tool_use_id, tool: 'bash' },
        { status },
      ))
        this.append(draft);
  }

  /** Commits what a remote tool commits while it runs. The worker may crash before it records the call's result. */
  handOff() {
    const running = this.effect?.call;
    if (!running || !remote(running) || this.effect.handed) return;
    this.effect.handed = true;
    const child = remote(running).parallel && { child_session_id: newId('sesn') };
    this.append({ type: 'tool.waiting', tool_use_id: running.id, ...child });
  }

  /** Withdrawn ones too, since an answer can come late. */
  get unanswered() {
    return this.ids('tool.waiting').filter((id) => !this.ids('tool.answered').includes(id));
  }

  answer(id, activeMs) {
    if (id) this.append(answered(id, { parts: answerTo(id), isError: false, outcome: 'ran', activeMs }));
  }

  /** As the SDK's tool runner does: it answers a call as soon as it has seen it allowed. */
  serve() {
    const allowed = this.of('user.tool_confirmation').flatMap(({ result, tool_use_id }) =>
      result === 'allow' ? tool_use_id : [],
    );
    const closed = this.ids('user.custom_tool_result', 'custom_tool_use_id');
    const due = this.of('agent.custom_tool_use').filter(
      ({ id, evaluated_permission: permission }) =>
        !closed.includes(id) && (permission === 'allow' || allowed.includes(id)),
    );
    for (const { id } of due) {
      const result = { custom_tool_use_id: id, content: answerTo(id), is_error: false };
      this.append({ type: 'user.custom_tool_result', ...result, paddock: { actor: SYSTEM, outcome: 'ran' } });
    }
  }

  async act({ work, send, settle, last, interrupt, crash, handOff, answer, serve, sleepMs = 0 }) {
    this.now += sleepMs;
    if (work) await this.work(work);
    if (handOff) this.handOff();
    if (answer) this.answer(this.unanswered.at(last ? -1 : 0));
    if (serve) this.serve();
    if (send) this.send('go', send);
    if (settle) this.settle(this.pending.at(last ? -1 : 0), settle);
    if (interrupt) {
      this.append({ type: 'user.interrupt', paddock: { actor: SYSTEM } });
      for (const asked of this.pending) this.settle(asked, 'cancelled');
    }
    if (crash) {
      const from = Math.max(
        0,
        this.log.findLastIndex(({ event }) => event.type === 'agent.thread_context_compacted'),
      );
      this.state = foldAll(EMPTY_STATE, this.log.slice(from), this.features);
      this.effect = null;
      expect(JSON.stringify(this.state)).toBe(JSON.stringify(foldAll(EMPTY_STATE, this.log, this.features)));
    }
  }

  resultOf(effect, attempt) {
    if (effect.kind === 'request') return { ...effect, attempt, streamedChars: 0 };
    if (effect.kind === 'call')
      return {
        ...effect,
        result: {
          parts: words('output '.repeat(500)),
          isError: false,
          private: { outputs: effect.call.name === 'bash' },
        },
      };
    const failed = attempt.kind === 'failed';
    if (effect.kind === 'task')
      return { ...effect, drafts: failed ? [] : [{ type: 'outputs.collected', file_ids: [] }] };
    return { ...effect, done: failed ? null : { drafts: [], setup: { briefing: 'Skills.' } } };
  }

  async work(attempt) {
    this.handOff();
    const outcome = this.effect && this.resultOf(this.effect, attempt);
    this.now += 60_000;
    const next = await this.advance(outcome);
    this.effect = next.effect ?? null;
    if (this.effect?.kind === 'request') this.requests.push(this.state.history);
    return next;
  }

  async finish() {
    for (let round = 0; round < 200; round++) {
      await this.work(DONE);
      for (const asked of this.pending) this.settle(asked, 'allowed');
      for (const id of this.unanswered) this.answer(id);
      this.serve();
      if (!this.state.turn && this.state.queued.length === 0) return;
    }
    throw new Error('The session never came to rest');
  }
}

function checkCalls(session) {
  const events = session.log.map(({ event }) => event);
  const calls = events.filter(isCall);
  const results = events.filter(isResult);
  expect(results.map(callIdOf).toSorted()).toEqual(calls.map(({ id }) => id).toSorted());
  expect(session.ids('agent.custom_tool_use', 'id')).toEqual(session.ids('tool.queued'));

  const allowed = session.of('approval.resolved').filter(({ status }) => status === 'allowed');
  for (const made of calls) {
    const { id, name, input } = made;
    const own = (type) => session.of(type).filter(({ tool_use_id }) => tool_use_id === id);
    const asks = input.command?.startsWith('rm') || name === 'careful_delegate' || name === 'refund';
    const refused = name === 'none' || (name === 'bash' && (input.command ?? 'git push') === 'git push');
    const may = !refused && (!asks || allowed.some(({ tool_use_id }) => tool_use_id === id));
    expect(own('tool.started').length).toBeLessThanOrEqual(may ? (name === 'read' || remote(made) ? 2 : 1) : 0);
    expect(own('tool.waiting').length).toBeLessThanOrEqual(1);

    const result = results.find((event) => callIdOf(event) === id);
    if (name === 'look_up' || name === 'refund')
      expect(own('tool.started')).toHaveLength(Number(['ran', 'unknown'].includes(result.paddock.outcome)));
    if (own('tool.waiting').length === 0) continue;
    const inTime = own('tool.answered').some(({ paddock }) => paddock.seq < result.paddock.seq);
    expect([textOf(result.content) === textOf(answerTo(id)), own('tool.withdrawn').length]).toEqual([
      inTime,
      Number(!inTime),
    ]);
  }
}

/** Also notes the rare orders that it comes across. */
function checkOrder(session, seen) {
  let unfinished = [];
  let prepared = false;
  let uncollected = false;
  let interrupted = false;
  for (const entry of session.log) {
    const { event } = entry;
    const { type, tool_use_id: id = event.id } = event;
    if (type === 'agent.tool_use' || type === 'tool.queued') unfinished.push({ id, name: event.name });
    if (isResult(event)) unfinished = unfinished.filter((open) => open.id !== callIdOf(event));
    const place = unfinished.findIndex((open) => open.id === id);
    const begins =
      type === 'tool.started' || (type === 'agent.custom_tool_use' && event.evaluated_permission !== 'deny');
    if (begins && place > 0) {
      expect(new Set(unfinished.slice(0, place + 1).map((open) => remote(open)?.parallel))).toEqual(new Set([true]));
      seen.add('side by side');
    }
    if (place === -1 && (type === 'tool.started' || type === 'tool.answered')) seen.add(`${type} after the result`);

    if (type === 'turn.prepared' || type === 'span.model_request_start')
      expect(prepared).toBe(type !== 'turn.prepared');
    if (type === 'outputs.collected' || type === 'turn.ended') expect(uncollected).toBe(type !== 'turn.ended');
    prepared = type === 'turn.prepared' || (prepared && type !== 'turn.ended');
    uncollected = entry.private?.outputs === true || (uncollected && type !== 'outputs.collected');
    if (type === 'approval.requested') expect(interrupted).toBe(false);
    interrupted = type === 'user.interrupt' || (interrupted && type !== 'turn.started');
    seen.add(event.paddock.outcome ?? event.outcome ?? SessionEvent.parse(event).type);
  }
}

test('whatever the order of replies, answers, interrupts and crashes, nothing is lost or repeated', async () => {
  const seen = new Set();
  await fc.assert(
    fc.asyncProperty(fc.array(actions, { minLength: 40, maxLength: 90 }), async (script) => {
      const session = new Simulation();
      for (const action of [{ send: 'queue' }, ...script]) await session.act(action);
      await session.finish();

      checkCalls(session);
      checkOrder(session, seen);
      const takenUp = [...session.ids('turn.started', 'input_ids'), ...session.ids('turn.steered', 'input_ids')];
      expect(takenUp.toSorted()).toEqual(session.ids('user.message', 'id'));
      expect(session.ids('span.model_request_end', 'model_request_start_id')).toEqual(
        session.ids('span.model_request_start', 'id'),
      );
      expect(session.of('turn.ended')).toHaveLength(session.of('turn.started').length);
      for (const history of session.requests) {
        const called = history.flatMap(({ parts = [] }) =>
          parts.filter(({ type }) => type === 'call').map(({ id }) => id),
        );
        expect(history.flatMap(({ results = [] }) => results.map(({ callId }) => callId))).toEqual(called);
      }
    }),
    { seed: 7, numRuns: 150 },
  );
  const hard = [
    'agent.thread_context_compacted',
    'turn.steered',
    'unknown',
    'not_started',
    'expired',
    'interrupted',
    'failed',
    'tool.withdrawn',
    'outputs.collected',
    'side by side',
    'tool.started after the result',
    'tool.answered after the result',
  ];
  expect(hard.filter((kind) => !seen.has(kind))).toEqual([]);
});

test("a run is charged its slowest child's active time, however long its children wait for people", async () => {
  const minutes = 60_000;
  const session = new Simulation();
  session.append(childTask('go', [], { timeout_seconds: 60 * 60 }));
  const delegating = reply([call('delegate', {}), call('delegate', {})]);
  while (session.unanswered.length === 0) await session.work(delegating);
  const left = session.effect.timeLeftMs;
  expect(left).toBe(58 * minutes);
  expect(await session.work(DONE)).toEqual({ kind: 'pause', until: null });

  session.now += 1000 * minutes;
  const [first, second] = session.unanswered;
  session.answer(first, 20 * minutes);
  session.answer(second, 5 * minutes);
  expect(await session.work(DONE)).toMatchObject({ effect: { kind: 'request' }, withinMs: left - 21 * minutes });
});

test.each([
  [2, 'ran'],
  [9, 'not_started'],
])('a call that its worker fails to begin %i times ends as %s, on its one approval', async (failures, outcome) => {
  const session = new Simulation();
  await session.act({ send: 'queue' });
  const resultOf = session.resultOf.bind(session);
  const unbegun = { parts: words('No sandbox.'), isError: true, unfinished: 'not_started', retryable: true };
  let left = failures;
  session.resultOf = (effect, attempt) =>
    effect.kind === 'call' && left-- > 0 ? { ...effect, result: unbegun } : resultOf(effect, attempt);
  while (session.pending.length === 0) await session.work(reply([call('bash', { command: 'rm a' })]));
  await session.finish();
  expect(session.of('agent.tool_result')).toMatchObject([{ paddock: { outcome } }]);
  expect([session.of('approval.requested').length, session.of('tool.started').length]).toEqual([
    1,
    Math.min(failures, 3) + 1,
  ]);
});
