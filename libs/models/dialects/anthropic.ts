import { createAnthropic } from '@ai-sdk/anthropic';
import type { LanguageModelV3Prompt } from '@ai-sdk/provider';
import type { Effort } from '#agent';
import { at } from '#protocol';
import { usageOf } from '../usage.ts';
import type { Dialect } from './dialect.ts';

const CANNOT_THINK = /claude-3-(?!7)/;
const THINKS_ON_A_BUDGET = /claude-3-7|claude-\w+-4(-[015])?(?!-?\d\b)\b/;
const LACKS_XHIGH = /claude-\w+-4-6/;
const MIN_BUDGET = 1024;
const BUDGET_SHARES: Record<Effort, number> = { low: 0.125, medium: 0.25, high: 0.5, xhigh: 0.625, max: 0.75 };

export const dialect: Dialect = {
  open: (endpoint, modelId) => createAnthropic(endpoint).messages(modelId),
  imagesInResults: true,

  replay: (parts) =>
    parts.filter(
      ({ type, opaque }) =>
        type !== 'reasoning' || at(opaque, 'anthropic', 'signature') || at(opaque, 'anthropic', 'redactedData'),
    ),

  tune(plain, { effort, maxOutputTokens }, modelId) {
    const call = { ...plain, prompt: withBreakpoints(plain.prompt) };
    if (effort === undefined || CANNOT_THINK.test(modelId)) return call;
    if (!THINKS_ON_A_BUDGET.test(modelId)) {
      const level = effort === 'xhigh' && LACKS_XHIGH.test(modelId) ? 'high' : effort;
      const thinking = { type: 'adaptive', display: 'summarized' };
      return { ...call, providerOptions: { anthropic: { thinking, effort: level } } };
    }
    const budgetTokens = Math.max(MIN_BUDGET, Math.floor(maxOutputTokens * BUDGET_SHARES[effort]));
    if (budgetTokens >= maxOutputTokens || turnBeganWithoutThinking(call.prompt)) return call;
    // The SDK adds the budget to the limit.
    return {
      ...call,
      maxOutputTokens: maxOutputTokens - budgetTokens,
      providerOptions: { anthropic: { thinking: { type: 'enabled', budgetTokens } } },
    };
  },

  ended: (_reason, eventTypes) => eventTypes.has('message_stop'),

  earlyUsage(event) {
    const usage = at(event, 'message', 'usage');
    return usageOf({
      input: at(usage, 'input_tokens'),
      cacheRead: at(usage, 'cache_read_input_tokens'),
      cacheWrite: at(usage, 'cache_creation_input_tokens'),
      output: at(usage, 'output_tokens'),
    });
  },
};

/**
 * Marks the system prompt (and with it the tools), the end, and where the previous request ended: the provider looks
 * back only 20 blocks from a mark, and a step with many calls has more.
 */
function withBreakpoints(prompt: LanguageModelV3Prompt): LanguageModelV3Prompt {
  const previousEnd = prompt.findLastIndex(({ role }) => role === 'assistant') - 1;
  return prompt.map((message, index) =>
    message.role === 'system' || index === previousEnd || index === prompt.length - 1
      ? { ...message, providerOptions: { anthropic: { cacheControl: { type: 'ephemeral' } } } }
      : message,
  );
}

/** Thinking on a budget cannot be switched on between a turn's first call and its answer. */
function turnBeganWithoutThinking(prompt: LanguageModelV3Prompt): boolean {
  const start = prompt.findLastIndex(({ role }, index) => role === 'user' && prompt[index - 1]?.role !== 'tool');
  const first = prompt[start + 1];
  return first?.role === 'assistant' && first.content[0]?.type !== 'reasoning';
}
