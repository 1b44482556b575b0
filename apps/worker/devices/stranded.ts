import { answered, type Answer } from '#agent';
import type { SessionRef, Store, StrandedCall } from '#store';

const CAUSES: Record<StrandedCall['cause'], string> = {
  revoked: 'was revoked',
  disconnected: 'went offline',
  silent: 'or its gateway fell silent',
  overdue: 'ran out of time',
};

function answerTo({ device, sent, cause }: StrandedCall): Answer {
  const text = sent
    ? `Interrupted, outcome unknown: the device ${device} ${CAUSES[cause]} while it had this call. The call may have had some or all of its effect, and was not sent again.`
    : `The call did not start: the device ${device} ${CAUSES[cause]} before it was sent.`;
  return { outcome: sent ? 'unknown' : 'not_started', parts: [{ type: 'text', text }], isError: true };
}

/** Ends the calls that no device can answer any more. */
export function endStrandedCalls(store: Store, { tenantId, sessionId }: SessionRef): Promise<void> {
  return store.tenant(tenantId, async (tx) => {
    const log = await tx.sessions.lock(sessionId);
    if (!log) return;
    for (const call of await tx.deviceCalls.closeStranded(log)) log.append(answered(call.id, answerTo(call)));
  });
}
