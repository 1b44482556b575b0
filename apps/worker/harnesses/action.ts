import { withinLimit, type ToolResult } from '#agent';
import type { Guest } from './guest.ts';
import { words } from './mailbox.ts';

/** How long a call is waited for once its program has moved on, as Codex does from any command that takes 10 s. */
const PATIENCE_MS = 30_000;

const without = (text: string, unfinished: ToolResult['unfinished']): ToolResult => ({
  parts: words(text),
  isError: true,
  unfinished,
});

/** Lets a program do what it asked to, and waits for it to say how that went. */
export async function letAct(
  guest: Guest | undefined,
  callId: string,
  signal: AbortSignal,
  onOutput: (text: string) => void,
): Promise<ToolResult> {
  const progress = guest && !guest.closing && !signal.aborted ? guest.calls.allow(callId) : undefined;
  if (!guest || !progress)
    return without('The call did not start, because its harness had been closed.', 'not_started');
  const { mailbox, lodging } = guest;
  const { PADDOCK_MAX_COMMAND_SECONDS: seconds, PADDOCK_MAX_RESULT_CHARS: chars } = lodging.settings;
  let shown = '';
  progress.onOutput = (text) => {
    const fitting = text.slice(0, chars - shown.length);
    shown += fitting;
    onOutput(fitting);
  };

  const limit = performance.now() + seconds * 1000;
  let deadline = limit;
  while (
    !progress.result &&
    !guest.closing &&
    !signal.aborted &&
    !mailbox.has('end', 'failed') &&
    performance.now() < deadline
  ) {
    if (mailbox.has('held', 'wish')) deadline = Math.min(deadline, performance.now() + PATIENCE_MS);
    await mailbox.changed(deadline - performance.now(), signal);
  }
  progress.onOutput = undefined;
  if (progress.result) return { parts: withinLimit(progress.result.parts, chars), isError: progress.result.isError };

  if (signal.aborted || guest.closing || performance.now() >= limit) {
    const why = signal.aborted
      ? 'it was interrupted'
      : guest.closing
        ? 'its harness ended'
        : `it ran for ${seconds} s (PADDOCK_MAX_COMMAND_SECONDS)`;
    await guest.interrupt({ reason: 'stopped', message: `A call was cut short, because ${why}.` });
    return without(
      `${shown}\n[Interrupted, outcome unknown: ${why}. It may have had some or all of its effect.]`.trim(),
      'unknown',
    );
  }
  progress.outlived = callId;
  return {
    parts: words(`${shown}\n[Still running: the harness has gone on without waiting for it.]`.trim()),
    isError: false,
  };
}
