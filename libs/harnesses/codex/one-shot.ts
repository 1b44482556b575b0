import { object, string } from '../base/json.ts';
import { oneShot } from '../base/one-shot.ts';
import { withArgs } from '../base/program.ts';
import { codexLaunch } from './settings.ts';

export const codexExec = oneShot({
  launch: (options, thread) =>
    withArgs(
      codexLaunch(options, ['features.shell_tool=false', 'features.view_image=false']),
      ['exec', '--json', '--skip-git-repo-check'],
      [...(thread ? ['resume', '--', thread] : []), '-'],
    ),
  threadOf: (frame) => frame['thread_id'],
  eventsOf({ type, item, error }) {
    if (type === 'turn.completed') return [{ kind: 'end', stop: 'end' }];
    if (type === 'turn.failed') return [{ kind: 'failed', message: string(object(error)['message']) }];
    const { type: kind, text } = object(type === 'item.completed' && item);
    if (kind !== 'agent_message' && kind !== 'reasoning') return [];
    return [{ kind: kind === 'reasoning' ? kind : 'text', text: string(text), startsMessage: true }];
  },
  missing: /no rollout found|not found/i,
});
