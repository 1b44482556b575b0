import { createAnthropic } from '@ai-sdk/anthropic';
import type { LanguageModelV3Prompt } from '@ai-sdk/provider';
import type { Effort } from '#agent';
import { at } from '#protocol';
import { usageIn } from '../providers/usage.ts';
import { cacheBreakpoints } from '../workarounds/cache-breakpoints.ts';
import type { Dialect } from './dialect.ts';

const CANNOT_THINK = /claude-3-(?!7)/;
const THINKS_ON_A_BUDGET = /claude-3-7|claude-\w+-4(-[015])?(?!-?\d\b)\b/;
const LACKS_XHIGH = /claude-\w+-4-6/;
const BINDS_THINKING = /claude-((fable|mythos)-5-[1-9]|(opus|sonnet)-5-[5-9]|[a-z]+-[6-9])(?!\d)/;
const MIN_BUDGET = 1024;
/** The output limit shrinks toward this as the window fills. A budget that shrank with it would invalidate the cache at each step. */
const STEADY_OUTPUT_TOKENS = 40_000;
const BUDGET_SHARES: Record<Effort, number> = { low: 0.125, medium: 0.25, high: 0.5, xhigh: 0.625, max: 0.75 };

export const dialect: Dialect = {
  open: (endpoint, { modelId }) => createAnthropic(endpoint).messages(modelId),
  imagesInResults: true,

  replay: (parts) =>
    parts.filter(
      ({ type, opaque }) =>
        type !== 'reasoning' || at(opaque, 'anthropic', 'signature') || at(opaque, 'anthropic', 'redactedData'),
    ),

  tune(plain, { effort, maxOutputTokens }, { baseModel }) {
    const model = baseModel.replace(/(\d)\.(\d)/, '$1-$2');
    const call = { ...plain, prompt: withBreakpoints(plain.prompt) };
    // A compaction, a change of mode or a new resource changes the prefix that earlier thinking is bound to. This option
    // makes the provider drop the thinking that no longer matches, where it would otherwise refuse the request.
    const binding = BINDS_THINKING.test(model) && { blockBinding: { prefixMismatchBehavior: 'drop_block' } };
    if (effort === undefined || CANNOT_THINK.test(model))
      return binding ? { ...call, providerOptions: { anthropic: { thinking: binding } } } : call;
    if (!THINKS_ON_A_BUDGET.test(model)) {
      const level = effort === 'xhigh' && LACKS_XHIGH.test(model) ? 'high' : effort;
      const thinking = { type: 'adaptive', display: 'summarized', ...binding };
      return { ...call, providerOptions: { anthropic: { thinking, effort: level } } };
    }
    const shared = Math.min(maxOutputTokens, STEADY_OUTPUT_TOKENS);
    const budgetTokens = Math.max(MIN_BUDGET, Math.floor(shared * BUDGET_SHARES[effort]));
    if (budgetTokens >= maxOutputTokens || turnBeganWithoutThinking(call.prompt)) return call;
    // The SDK adds the budget to the limit.
    return {
      ...call,
      maxOutputTokens: maxOutputTokens - budgetTokens,
      providerOptions: { anthropic: { thinking: { type: 'enabled', budgetTokens } } },
    };
  },

  ended: (_reason, eventTypes) => eventTypes.has('message_stop'),

  earlyUsage: (event) => usageIn('anthropic', { usage: at(event, 'message', 'usage') }),
};

function withBreakpoints(prompt: LanguageModelV3Prompt): LanguageModelV3Prompt {
  const marked = cacheBreakpoints(prompt);
  return prompt.map((message, index) =>
    marked.has(index)
      ? { ...message, providerOptions: { anthropic: { cacheControl: { type: 'ephemeral' } } } }
      : message,
  );
}

/** The provider refuses to switch budgeted thinking on in the middle of a turn. */
function turnBeganWithoutThinking(prompt: LanguageModelV3Prompt): boolean {
  const start = prompt.findLastIndex(({ role }, index) => role === 'user' && prompt[index - 1]?.role !== 'tool');
  const first = prompt[start + 1];
  return first?.role === 'assistant' && first.content[0]?.type !== 'reasoning';
}
