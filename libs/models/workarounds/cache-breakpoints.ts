/**
 * The indexes of the messages to mark for Claude's cache: the system prompt (which covers the tools), the last message,
 * and the end of the previous request. The provider looks back only 20 blocks from a mark, and one step can add more.
 */
export function cacheBreakpoints(messages: readonly { role?: unknown }[]): Set<number> {
  const system = messages.findIndex(({ role }) => role === 'system');
  const previousEnd = messages.findLastIndex(({ role }) => role === 'assistant') - 1;
  return new Set([system, previousEnd, messages.length - 1]);
}
