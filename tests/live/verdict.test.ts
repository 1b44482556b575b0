import { approvalFaults, judgeLog, serverFaults } from './verdict.ts';

const ended = (outcome, message = null) => ({ type: 'turn.ended', outcome, message });
const error = (type) => ({ type: 'session.error', error: { type, message: type } });
const reply = (estimated) => ({ type: 'span.model_request_end', is_error: false, paddock: { estimated } });
const notice = (code) => ({ type: 'notice', code, message: code });

test.each([
  ['a retry that helped', [error('model_rate_limited_error'), reply(false), ended('completed')], [], []],
  ['too many steps', [error('tool_use_limit_reached_error'), ended('max_steps', 'Steps.')], [], ['Steps.']],
  ['a refusal', [ended('refused', 'No.')], [], ['No.']],
  ['a failed request', [error('model_request_failed_error'), ended('failed', '400.')], ['400.'], []],
  ['a failed clone', [error('repository_clone_error'), ended('completed')], ['repository_clone_error'], []],
  ['content that was left out', [notice('content_refused'), ended('completed')], ['content_refused'], []],
  ['guessed usage', [reply(true), ended('completed')], ['a reply came with no usage'], []],
])('the blame for %s', (_, events, faults, mistakes) => {
  expect(judgeLog(events)).toEqual({ faults, mistakes });
});

test('a command must start after its own approval', () => {
  const call = { type: 'agent.tool_use', id: 'a', name: 'bash' };
  const started = { type: 'tool.started', tool_use_id: 'a' };
  const allowed = (tool_use_id) => ({ type: 'approval.resolved', tool_use_id, status: 'allowed' });
  expect(approvalFaults([call, allowed('a'), started])).toEqual([]);
  expect(approvalFaults([call, started, allowed('a')])).toHaveLength(1);
  expect(approvalFaults([call, allowed('b'), started])).toHaveLength(1);
});

test("one token's difference from the server is a fault, and so is an overflow that never came", () => {
  const usage = { input_tokens: 5, cache_read_input_tokens: 7, output_tokens: 3 };
  const counts = { input: 5, cached: 7, output: 3, overflows: 0, brokenGrammars: 0 };
  const [streamed, refused] = [{ status: 200, streamed: true }, { status: 400 }];
  expect(serverFaults(usage, counts, [streamed], false)).toEqual([]);
  expect(serverFaults(usage, { ...counts, overflows: 1 }, [refused, streamed], true)).toEqual([]);
  for (const change of [{ input: 6 }, { cached: 8 }, { output: 4 }, { brokenGrammars: 1 }])
    expect(serverFaults(usage, { ...counts, ...change }, [streamed], false)).toHaveLength(1);
  expect(serverFaults(usage, counts, [refused, streamed], false)).toHaveLength(1);
  expect(serverFaults(usage, counts, [streamed], true)).toHaveLength(1);
});
