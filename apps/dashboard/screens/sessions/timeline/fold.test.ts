import fc from 'fast-check';
import { askingRows, EMPTY, fold, LIVE_OUTPUT_CHARACTERS, rowsOf } from './fold.ts';

const actor = { name: 'An admin' };
const content = (text) => [{ type: 'text', text }];
const delta = (type, event_id, text, offset = 0) => ({ type, event_id, text, offset, after: 0 });
const message = (id) => ({ type: 'user.message', id, content: content(id), paddock: { actor } });
const call = (id) => ({ type: 'agent.tool_use', id, name: 'bash', input: {} });
const result = (tool_use_id) => ({ type: 'agent.tool_result', tool_use_id, content: content('whole') });
const lines = (job_id, ...printed) => ({ type: 'monitor.event', job_id, lines: printed, dropped: 1 });
const failure = (type) => ({
  type: 'session.error',
  error: { type: 'unknown_error', message: type, retry_status: { type } },
});

function numbered(drafts) {
  let seq = 0;
  return drafts.map((draft) =>
    'offset' in draft ? draft : { id: `e${++seq}`, ...draft, paddock: { ...draft.paddock, seq } },
  );
}
const rows = (...drafts) => rowsOf(fold(EMPTY, numbered(drafts)));

const STORY = numbered([
  message('first'),
  { type: 'turn.started', input_ids: ['first'] },
  delta('agent.thinking', 'thought', 'Hm'),
  delta('agent.message', 'reply', 'On '),
  delta('agent.message', 'reply', 'it', 3),
  { type: 'agent.thinking', id: 'thought', paddock: { text: 'Hm.' } },
  { type: 'agent.message', id: 'reply', content: content('On it.') },
  call('call'),
  { type: 'span.model_request_end' },
  { type: 'approval.requested', tool_use_id: 'call', approval_id: 'approval' },
  message('second'),
  { type: 'approval.resolved', tool_use_id: 'call', status: 'allowed' },
  { type: 'tool.started', tool_use_id: 'call' },
  delta('tool.output', 'call', 'wh'),
  { type: 'job.started', job_id: 'job', kind: 'monitor', description: 'deploy' },
  result('call'),
  lines('job', 'one'),
  lines('job', 'two'),
  { type: 'job.ended', job_id: 'job', message: 'Exit code 0.' },
  { type: 'turn.ended', outcome: 'completed' },
]);

test('a turn becomes one row for each thing that happened', () => {
  expect(rowsOf(fold(EMPTY, STORY))).toMatchObject([
    { id: 'first', state: 'taken' },
    { kind: 'reasoning', text: 'Hm.', streaming: false },
    { kind: 'reply', text: 'On it.', streaming: false },
    {
      kind: 'call',
      pendingApprovalId: undefined,
      answer: { status: 'allowed' },
      result: { content: content('whole') },
    },
    { text: 'Monitor “deploy” started.' },
    { kind: 'lines', lines: ['one', 'two'], dropped: 2 },
    { text: '“deploy” ended. Exit code 0.' },
    { kind: 'end' },
    { id: 'second', state: 'queued' },
  ]);
});

test('batches and lost deltas do not change the outcome, and no earlier timeline is changed', () => {
  const flags = fc.array(fc.boolean(), { minLength: STORY.length, maxLength: STORY.length });
  const property = fc.property(flags, flags, (cuts, losses) => {
    let timeline = EMPTY;
    const batch = [];
    for (const [index, input] of STORY.entries()) {
      if (!('offset' in input && losses[index])) batch.push(input);
      if (!cuts[index]) continue;
      const dump = () => JSON.stringify([timeline, [...timeline.calls], [...timeline.jobs]]);
      const before = dump();
      const next = fold(timeline, batch.splice(0));
      expect(dump()).toBe(before);
      timeline = next;
    }
    expect(fold(timeline, batch)).toEqual(fold(EMPTY, STORY));
  });
  fc.assert(property, { seed: 1 });
});

test('an event that comes again changes nothing, and rows that did not change stay the same objects', () => {
  const asked = fold(EMPTY, STORY.slice(0, 10));
  expect(askingRows(asked)).toEqual([3]);
  const events = STORY.filter((input) => 'paddock' in input);
  const ended = fold(asked, events);
  expect(ended).toEqual(fold(EMPTY, STORY));
  expect(asked.items.map((item, index) => item === ended.items[index])).toEqual([true, true, true, false]);
  expect(askingRows(ended)).toEqual([]);
});

test('streamed text shows its gaps, repeats nothing, and goes if its request is discarded', () => {
  const piece = (text, offset) => delta('agent.message', 'reply', text, offset);
  const pieces = [piece('abc', 0), piece('bcd', 1), piece('xy', 9), piece('z', 11)];
  expect(rows(...pieces)).toMatchObject([{ text: 'abcd … xyz', streaming: true }]);
  expect(rows(...pieces, { type: 'span.model_request_end' })).toEqual([]);
});

test("a call's live output keeps only its end, and none is taken after its result", () => {
  const flood = [delta('tool.output', 'call', 'x'.repeat(50_000)), delta('tool.output', 'call', 'end', 50_000)];
  expect(rows(call('call'), ...flood)[0].output.text).toBe(`${'x'.repeat(LIVE_OUTPUT_CHARACTERS - 3)}end`);
  expect(rows(call('call'), result('call'), ...flood)[0].output).toBeUndefined();
});

test('a message stays last while it is queued, and then sits where the agent read it', () => {
  const sent = [message('later'), message('now'), call('call')];
  expect(rows(...sent).map(({ id }) => id)).toEqual(['call', 'later', 'now']);
  expect(rows(...sent, { type: 'turn.steered', input_ids: ['now'] }, call('next'))).toMatchObject([
    { id: 'call' },
    { id: 'now', state: 'steered' },
    { id: 'next' },
    { id: 'later', state: 'queued' },
  ]);
});

test('lines share a row only with a few of the same monitor', () => {
  const found = rows(lines('a', '1'), lines('b', '2'), lines('b', ...'3456789'.split('')), lines('b', '0'));
  expect(found.map((row) => row.lines.join(''))).toEqual(['1', '23456789', '0']);
});

test('retries and changes of settings are told in words', () => {
  const found = rows(
    failure('retrying'),
    {
      type: 'session.status_rescheduled',
      processed_at: '2030-01-01T00:00Z',
      paddock: { retry_at: '2030-01-01T00:02Z' },
    },
    failure('exhausted'),
    { type: 'session.updated', metadata: {}, paddock: { actor } },
    { type: 'session.updated', paddock: { actor, mode: 'read_only', unattended: false } },
  );
  expect(found).toMatchObject([
    { about: 'trouble', text: 'retrying' },
    { about: 'trouble', text: 'Trying again after 2m.' },
    { text: 'An admin switched to read-only mode and turned unattended off.' },
  ]);
});

test('a custom call keeps one row from its queueing to its result, and an MCP call is named as in a policy', () => {
  const queued = { type: 'tool.queued', tool_use_id: 'own', name: 'price', input: { sku: 1 } };
  const due = { type: 'agent.custom_tool_use', id: 'own', name: 'price', input: { sku: 1 } };
  const mcp = { type: 'agent.mcp_tool_use', id: 'far', mcp_server_name: 'docs', name: 'search', input: {} };
  expect(rows(queued, mcp, due)).toMatchObject([
    { tool: 'custom:price', withClient: true },
    { tool: 'mcp:docs/search' },
  ]);
  const results = [
    { type: 'user.custom_tool_result', custom_tool_use_id: 'own', content: content('3') },
    { type: 'agent.mcp_tool_result', mcp_tool_use_id: 'far', content: content('none') },
  ];
  expect(rows(queued, mcp, due, ...results).map((row) => row.result.content)).toEqual([content('3'), content('none')]);
});

test('a block belongs to its call or else stands alone, as does an error that the turn goes on after', () => {
  const block = (tool_use_id) => ({ type: 'network.blocked', host: 'a.test', port: 81, reason: 'No.', tool_use_id });
  const error = { type: 'repository_clone_error', message: 'No clone.', retry_status: { type: 'exhausted' } };
  expect(rows(call('call'), block('call'), block(null), { type: 'session.error', error })).toMatchObject([
    { blocks: [{ host: 'a.test' }] },
    { about: 'blocked', text: 'Blocked a.test:81. No.' },
    { about: 'trouble', text: 'No clone.' },
  ]);
});

test("a harness's plan is replaced until something else happens, and only a crash of its program is told", () => {
  const plan = (text) => ({ type: 'plan.updated', entries: [{ text, status: 'pending' }] });
  const ended = (reason) => ({ type: 'harness.ended', reason, message: reason });
  const unasked = { ...call('call'), paddock: { unasked: true } };
  expect(rows(plan('a'), plan('b'), unasked, plan('c'), ended('idle'), ended('crashed'))).toMatchObject([
    { entries: [{ text: 'b' }] },
    { unasked: true },
    { entries: [{ text: 'c' }] },
    { about: 'trouble', text: 'crashed' },
  ]);
});

test("the plan tool's call is shown as its plan, unless it was refused", () => {
  const planning = (id, evaluated_permission) => ({ ...call(id), name: 'update_plan', evaluated_permission });
  const plan = { type: 'plan.updated', entries: [{ text: 'Look', status: 'pending' }] };
  expect(rows(planning('bad', 'deny'), result('bad'), planning('good', 'allow'), plan, result('good'))).toMatchObject([
    { kind: 'call', id: 'bad' },
    { kind: 'plan' },
  ]);
});

test('events and deltas of unknown types, and results of unknown calls, are passed over', () => {
  const unknown = [{ type: 'mood.changed' }, delta('plan.text', 'plan', 'x'), result('nobody')];
  expect(fold(EMPTY, numbered(unknown))).toEqual({ ...EMPTY, seq: 2 });
});
