import { withinLimit, type ToolResult } from '#agent';
import type { ToolContext } from '#tools';
import type { HarnessProcess } from './process.ts';
import { words } from './event-queue.ts';

/** How long to keep waiting for a call after the harness has moved on. Codex moves on from any command after 10 s. */
const GRACE_MS = 30_000;

const unfinishedResult = (text: string, unfinished: ToolResult['unfinished']): ToolResult => ({
  parts: words(text),
  isError: true,
  unfinished,
});

/** Lets the harness run a call that the gate has allowed, and waits for it to report the result. */
export async function runHostedCall(
  harness: HarnessProcess | undefined,
  callId: string,
  services: ToolContext,
): Promise<ToolResult> {
  const { signal } = services;
  const progress = harness && !harness.closing && !signal.aborted ? harness.calls.allow(callId) : undefined;
  if (!harness || !progress)
    return unfinishedResult('The call did not start, because its harness had been closed.', 'not_started');
  const { queue, options } = harness;
  const { PADDOCK_MAX_COMMAND_SECONDS: seconds, PADDOCK_MAX_RESULT_CHARS: chars } = options.settings;
  let shown = '';
  progress.onOutput = (text) => {
    const fitting = text.slice(0, chars - shown.length);
    shown += fitting;
    services.onOutput(fitting);
  };

  const limit = performance.now() + seconds * 1000;
  let deadline = limit;
  while (
    !progress.result &&
    !harness.closing &&
    !signal.aborted &&
    !queue.has('end', 'failed') &&
    performance.now() < deadline
  ) {
    if (queue.has('model_request', 'tool_request')) deadline = Math.min(deadline, performance.now() + GRACE_MS);
    await queue.changed(deadline - performance.now(), signal);
  }
  progress.onOutput = undefined;
  if (progress.result) return { parts: withinLimit(progress.result.parts, chars), isError: progress.result.isError };

  if (signal.aborted || harness.closing || performance.now() >= limit) {
    const why = signal.aborted
      ? 'it was interrupted'
      : harness.closing
        ? 'its harness ended'
        : `it ran for ${seconds} s (PADDOCK_MAX_COMMAND_SECONDS)`;
    await harness.interrupt({ reason: 'stopped', message: `A call was cut short, because ${why}.` });
    return unfinishedResult(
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
