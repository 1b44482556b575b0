import { acp } from '../acp/protocol.ts';
import { object, string } from '../base/json.ts';
import { oneShot } from '../base/one-shot.ts';
import { withArgs } from '../base/program.ts';
import { geminiLaunch } from './settings.ts';

export const geminiAcp = acp((options) => withArgs(geminiLaunch(options, 'ask_user'), ['--acp']));

export const geminiPrompt = oneShot({
  launch: (options, thread) =>
    withArgs(
      geminiLaunch(options, 'deny'),
      [],
      [...(thread ? [`--resume=${thread}`] : []), '--output-format=stream-json', '-p', ''],
    ),
  threadOf: (frame) => frame['session_id'],
  eventsOf({ type, role, content, status, error }) {
    if (type === 'result')
      return [
        status === 'success'
          ? { kind: 'end', stop: 'end' }
          : { kind: 'failed', message: string(object(error)['message']) },
      ];
    return type === 'message' && role === 'assistant' ? [{ kind: 'text', text: string(content) }] : [];
  },
  missing: /Error resuming session/,
});
