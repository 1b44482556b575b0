import type { ToolResult } from '#agent';
import { newId, shorten } from '#protocol';
import type { Outcome } from '#sandbox';
import type { ToolContext } from '../base/tool.ts';
import { listed } from './state.ts';

/**
 * Says what became of the processes that a command left running. If the runner has kept them, their job starts with the
 * call's result, so it starts once however often the call is resumed. The worker's reconciler then follows it.
 */
export function leftoversOf(
  outcome: Outcome,
  command: string,
  { callId, readOnly, leftovers }: ToolContext,
): { notes: string[] } & Pick<ToolResult, 'events'> {
  if (outcome.kind !== 'exited' || !outcome.left) return { notes: [] };
  const names = listed(outcome.left);
  if (!outcome.kept || !leftovers) {
    const why = leftovers?.noRoom ? `. ${leftovers.noRoom}` : '';
    return { notes: [`Still running when the command ended, and killed: ${names}${why}`] };
  }
  const job = {
    job_id: newId('job'),
    kind: 'background' as const,
    description: shorten(command, 200),
    command,
    url: null,
    read_only: readOnly,
    expires_at: new Date(Date.now() + leftovers.maxMs).toISOString(),
    left_running: [...new Set(outcome.left)],
  };
  return {
    notes: [`Still running, as ${job.job_id}: ${names}. You will not be told when it ends`],
    events: [{ type: 'job.started', tool_use_id: callId, ...job }],
  };
}
