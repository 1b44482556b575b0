// A call that the sandbox kept from a host may be put to a person once more, unchanged, with that host open.
import { isDeepStrictEqual } from 'node:util';
import { networkProblem } from '#policy';
import type { Block, Call, Turn } from './state.ts';
import type { World } from './world.ts';

function plain({ escalate: _escalate, ...input }: Call['input']): Call['input'] {
  return input;
}

/** However many hosts a call is kept from, that is one block. An escalated call buys no further question. */
export function blocked({ blocks, calls }: Turn, callId: string | null): Block[] {
  const call = calls.find(({ id }) => id === callId);
  if (!call || call.input['escalate'] || blocks.some((block) => block.callId === callId)) return blocks;
  return [...blocks, { callId: call.id, name: call.name, input: plain(call.input), spentBy: null }];
}

export const spend = (blocks: Block[], blockedCallId: string | undefined, by: string): Block[] =>
  blocks.map((block) => (block.callId === blockedCallId ? { ...block, spentBy: by } : block));

/**
 * The block that pays for this escalation's question, or why it is refused.
 * @param taken Blocks that other calls of the same reply are spending.
 */
export function blockFor(
  call: Pick<Call, 'id' | 'name' | 'input'>,
  hosts: string[],
  { blocks }: Turn,
  { policies }: World,
  taken: readonly (string | undefined)[],
): Block | string {
  const same = blocks.filter(({ name, input }) => name === call.name && isDeepStrictEqual(input, plain(call.input)));
  if (same.length === 0) {
    return blocks.length === 0
      ? 'no call was blocked from a host in this turn. Run the command without escalate first.'
      : 'an escalation must repeat a call that was blocked in this turn, with every other argument unchanged.';
  }
  const block =
    same.find(({ spentBy }) => spentBy === call.id) ??
    same.find(({ spentBy, callId }) => spentBy === null && !taken.includes(callId));
  if (!block) return 'this call has been escalated already, and a block allows one question. Say what you needed.';
  const barred = hosts.flatMap((host) => networkProblem(`https://${host}`, { type: 'unrestricted' }, policies) ?? []);
  return barred[0] ?? block;
}
