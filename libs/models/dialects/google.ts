import { createGoogleGenerativeAI } from '@ai-sdk/google';
import type { Effort } from '#agent';
import { at } from '#protocol';
import type { Dialect } from './dialect.ts';
import { PREDATES_GEMINI_3, withFirstCallSigned } from './thought-signatures.ts';

const THINKS_ON_A_BUDGET = /gemini-2\.5/;
const LACKS_MEDIUM = /gemini-3-pro/;
const BUDGETS: Record<Effort, number> = { low: 1024, medium: 4096, high: 8192, xhigh: 16_384, max: 24_576 };
const MIN_BUDGET = 512;

export const dialect: Dialect = {
  open: (endpoint, modelId) => createGoogleGenerativeAI(endpoint).languageModel(modelId),
  imagesInResults: false,

  replay(parts, modelId) {
    const kept = parts.filter(({ type, opaque }) => type !== 'reasoning' || at(opaque, 'google', 'thoughtSignature'));
    return PREDATES_GEMINI_3.test(modelId) ? kept : withFirstCallSigned(kept);
  },

  tune(call, { effort, maxOutputTokens }, modelId) {
    const amount = effort && thinkingAmount(effort, maxOutputTokens, modelId);
    if (!amount) return call;
    return { ...call, providerOptions: { google: { thinkingConfig: { ...amount, includeThoughts: true } } } };
  },

  ended: (reason) => reason.raw !== undefined,
};

function thinkingAmount(effort: Effort, maxOutputTokens: number, modelId: string) {
  if (THINKS_ON_A_BUDGET.test(modelId)) {
    // Thoughts count against the output limit, and must leave room for the answer.
    return { thinkingBudget: Math.max(MIN_BUDGET, Math.min(BUDGETS[effort], Math.floor(maxOutputTokens * 0.75))) };
  }
  if (PREDATES_GEMINI_3.test(modelId)) return null;
  const exists = effort === 'low' || (effort === 'medium' && !LACKS_MEDIUM.test(modelId));
  return { thinkingLevel: exists ? effort : 'high' };
}
