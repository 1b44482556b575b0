// After the proxy has blocked a call from a host, the model may ask a person once to run the same call with that host open.
import { isDeepStrictEqual } from 'node:util';
import { networkProblem, type Policies } from '#policy';
import { withoutEscalation } from '../state/fold-calls.ts';
import type { BlockedCall, Call, TurnState } from '../state/state.ts';

/**
 * The blocked call that this escalation repeats, or why the escalation is refused.
 * @param taken The blocked calls that other calls of the same reply repeat.
 */
export function escalatedCall(
  call: Pick<Call, 'id' | 'name' | 'input'>,
  hosts: string[],
  { blockedCalls }: TurnState,
  policies: Policies,
  taken: readonly (string | undefined)[],
): BlockedCall | string {
  const repeated = withoutEscalation(call.input);
  const same = blockedCalls.filter(({ name, input }) => name === call.name && isDeepStrictEqual(input, repeated));
  if (same.length === 0) {
    return blockedCalls.length === 0
      ? 'no call was blocked from a host in this turn. Run the command without escalate first.'
      : 'an escalation must repeat a call that was blocked in this turn, with every other argument unchanged.';
  }
  const block =
    same.find(({ escalatedBy }) => escalatedBy === call.id) ??
    same.find(({ escalatedBy, callId }) => escalatedBy === null && !taken.includes(callId));
  if (!block) return 'this call has been escalated already, and a block allows one question. Say what you needed.';
  const barred = hosts.flatMap((host) => networkProblem(`https://${host}`, { type: 'unrestricted' }, policies) ?? []);
  return barred[0] ?? block;
}
