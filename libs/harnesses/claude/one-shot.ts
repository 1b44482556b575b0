import { object, objects, string } from '../base/json.ts';
import { oneShot } from '../base/one-shot.ts';
import { withArgs } from '../base/program.ts';
import { claudeLaunch, endOf, THREAD_MISSING } from './settings.ts';

export const claudePrint = oneShot({
  launch: (options, thread) =>
    withArgs(claudeLaunch(options, [], thread ? [`--resume=${thread}`] : []), [], ['--output-format', 'stream-json']),
  threadOf: (frame) => frame['session_id'],
  eventsOf(frame) {
    if (frame['type'] === 'result') return [endOf(frame)];
    const { content } = object(frame['type'] === 'assistant' && !frame['error'] && frame['message']);
    const texts = objects(content).map(({ text }) => string(text));
    return texts.filter(Boolean).map((text) => ({ kind: 'text', text, startsMessage: true }));
  },
  missing: THREAD_MISSING,
});
