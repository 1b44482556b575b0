import fc from 'fast-check';
import { z } from 'zod';
import { compilePolicies } from '#policy';
import { newId, NO_SPEND, place, SessionEvent, settling, SYSTEM } from '#protocol';
import { advance, EMPTY_STATE, fold } from './index.ts';

const policies = compilePolicies({
  tenant: {
    default: 'allow',
    rules: [
      { name: 'delete', decision: 'ask', command: ['rm'] },
      { name: 'push', decision: 'deny', command: ['git push'] },
    ],
  },
  baseline: null,
});
const tool = (name, effect) => ({
  name,
  effect,
  description: name,
  inputSchema: { type: 'object' },
  input: z.looseObject({}),
});
const info = {
  id: 'test/model',
  origin: 'test',
  contextWindow: 3000,
  maxOutputTokens: null,
  price: null,
  scripted: false,
};
const agent = {
  id: 'agent_1',
  system: null,
  model: { id: info.id },
  paddock: { max_steps: null, delegates: [] },
  mcp_servers: [],
  skills: [],
  tools: [
    {
      type: 'agent_toolset_20260401',
      default_config: { enabled: true, permission_policy: { type: 'always_allow' } },
      configs: [],
    },
  ],
};
const call = (name, input, more) => ({ type: 'call', name, input, ...more });
const reply = (parts, stop = 'end') => ({ kind: 'replied', parts, stop, usage: null });
const DONE = reply([{ type: 'text', text: 'Done.' }]);

const attempts = fc.oneof(
  fc.constant(DONE),
  fc
    .subarray([
      call('bash', { command: 'ls' }),
      call('bash', { command: 'rm a' }),
      call('read', { file_path: 'a' }),
      call('bash', { command: 'rm b' }),
      call('bash', { command: 'git push' }),
      call('none', {}),
    ])
    .map((calls) => reply(calls)),
  fc.constant(reply([call('bash', {}, { broken: 'cut_off' })], 'length')),
  fc
    .constantFrom('unavailable', 'overflow', 'signature', 'rejected', 'billing')
    .map((cause) => ({ kind: 'failed', cause, message: cause, usage: null })),
);
const actions = fc.oneof(
  { weight: 8, arbitrary: attempts.map((attempt) => ({ work: attempt })) },
  { weight: 2, arbitrary: fc.constantFrom({ send: 'queue' }, { send: 'steer' }) },
  {
    weight: 3,
    arbitrary: fc.record({ settle: fc.constantFrom('allowed', 'allowed', 'denied', 'expired'), last: fc.boolean() }),
  },
  { weight: 1, arbitrary: fc.constantFrom({ interrupt: true }, { crash: true }, { crash: true }) },
);

/** A session whose log is an array, with one worker that can die at any point. */
class Simulation {
  log = [];
  requests = [];
  state = EMPTY_STATE;
  effect = null;
  now = 0;
  turnId = null;

  append(draft) {
    if (draft.type === 'turn.started') this.turnId = newId('turn');
    const entry = JSON.parse(
      JSON.stringify(place(draft, { seq: this.log.length + 1, turnId: this.turnId, now: new Date(this.now) })),
    );
    this.log.push(entry);
    return entry;
  }

  of(type) {
    return this.log.map(({ event }) => event).filter((event) => event.type === type);
  }

  get pending() {
    const settled = this.of('approval.resolved').map(({ approval_id }) => approval_id);
    return this.of('approval.requested').filter(({ approval_id }) => !settled.includes(approval_id));
  }

  settle(asked, status) {
    if (asked)
      for (const draft of settling({ id: asked.approval_id, toolUseId: asked.tool_use_id, tool: 'bash' }, { status }))
        this.append(draft);
  }

  async act({ work, send, settle, last, interrupt, crash }) {
    if (work) await this.work(work);
    if (send)
      this.append({
        type: 'user.message',
        content: [{ type: 'text', text: 'go' }],
        paddock: { actor: SYSTEM, delivery: send },
      });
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
      this.state = this.log.slice(from).reduce(fold, EMPTY_STATE);
      this.effect = null;
      expect(JSON.stringify(this.state)).toBe(JSON.stringify(this.log.reduce(fold, EMPTY_STATE)));
    }
  }

  async work(attempt) {
    const { effect } = this;
    const result = { parts: [{ type: 'text', text: 'output '.repeat(500) }], isError: false };
    const outcome =
      effect && (effect.kind === 'call' ? { ...effect, result } : { ...effect, attempt, streamedChars: 0 });
    this.now += 60_000;
    let inbox = null;
    const world = () => ({
      now: this.now,
      session: {
        id: 'sesn_1',
        agent,
        mode: 'execute',
        unattended: false,
        budget: null,
        spend: NO_SPEND,
        activeMs: 0,
        resources: [],
        vaultIds: [],
      },
      model: { ok: true, info },
      tools: [tool('bash', 'runs'), tool('read', 'reads')],
      policies,
      versions: { policy_version: 1, baseline_version: 0 },
      limits: { maxSteps: 20, maxOutputTokens: 500, maxJsonDepth: 64, attempts: 3, maxRetryWaitMs: 60_000 },
      jitter: 0,
      inbox,
      monthToDateUsd: null,
    });
    const consult = async () => {
      inbox = { grants: [], room: 10 };
    };
    const desk = { world, append: (draft) => this.append(draft), consult, mayPerform: true };
    const { state, move } = await advance(this.log.slice(this.state.seq).reduce(fold, this.state), outcome, desk);
    this.state = state;
    this.effect = move.effect ?? null;
    if (this.effect?.kind === 'request') this.requests.push(state.history);
  }

  async finish() {
    for (let round = 0; round < 200; round++) {
      await this.work(DONE);
      for (const asked of this.pending) this.settle(asked, 'allowed');
      if (!this.state.turn && this.state.queued.length === 0) return;
    }
    throw new Error('The session never came to rest');
  }
}

test('whatever the order of replies, answers, interrupts and crashes, nothing is lost or repeated', async () => {
  const seen = new Set();
  await fc.assert(
    fc.asyncProperty(fc.array(actions, { minLength: 30, maxLength: 70 }), async (script) => {
      const session = new Simulation();
      for (const action of [{ send: 'queue' }, ...script]) await session.act(action);
      await session.finish();

      const ids = (type, field = 'id') =>
        session
          .of(type)
          .flatMap((event) => event[field])
          .toSorted();
      expect(ids('agent.tool_result', 'tool_use_id')).toEqual(ids('agent.tool_use'));
      expect([...ids('turn.started', 'input_ids'), ...ids('turn.steered', 'input_ids')].toSorted()).toEqual(
        ids('user.message'),
      );
      expect(ids('span.model_request_end', 'model_request_start_id')).toEqual(ids('span.model_request_start'));
      expect(session.of('turn.ended')).toHaveLength(session.of('turn.started').length);

      const allowed = session.of('approval.resolved').filter(({ status }) => status === 'allowed');
      for (const { id, name, input } of session.of('agent.tool_use')) {
        const starts = session.of('tool.started').filter(({ tool_use_id }) => tool_use_id === id).length;
        const approved = !input.command?.startsWith('rm') || allowed.some(({ tool_use_id }) => tool_use_id === id);
        const most =
          name === 'read' ? 2 : Number(approved && input.command !== undefined && input.command !== 'git push');
        expect(starts).toBeLessThanOrEqual(most);
      }
      for (const history of session.requests) {
        const called = history.flatMap(({ parts = [] }) =>
          parts.filter(({ type }) => type === 'call').map(({ id }) => id),
        );
        expect(history.flatMap(({ results = [] }) => results.map(({ callId }) => callId))).toEqual(called);
      }
      for (const { event } of session.log)
        seen.add(event.paddock.outcome ?? event.outcome ?? SessionEvent.parse(event).type);
    }),
    { seed: 7, numRuns: 200 },
  );
  const hard = [
    'agent.thread_context_compacted',
    'turn.steered',
    'unknown',
    'not_started',
    'expired',
    'interrupted',
    'failed',
  ];
  expect(hard.filter((kind) => !seen.has(kind))).toEqual([]);
});
