/**
 * The messages that Claude gets a cache mark on: the system prompt (and with it the tools), the end, and where the
 * previous request ended. The provider looks back only 20 blocks from a mark, and a step with many calls has more.
 */
export function cacheBreakpoints(messages: readonly { role: unknown }[]): Set<number> {
  const system = messages.findIndex(({ role }) => role === 'system');
  const previousEnd = messages.findLastIndex(({ role }) => role === 'assistant') - 1;
  return new Set([system, previousEnd, messages.length - 1]);
}
