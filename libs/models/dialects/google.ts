import { createGoogleGenerativeAI } from '@ai-sdk/google';
import type { Effort } from '#agent';
import type { Dialect } from './dialect.ts';
import { isSigned, PREDATES_GEMINI_3, withFirstCallSigned } from '../workarounds/thought-signatures.ts';

const THINKS_ON_A_BUDGET = /gemini-2\.5/;
const LACKS_MEDIUM = /gemini-3-pro/;
const BUDGETS: Record<Effort, number> = { low: 1024, medium: 4096, high: 8192, xhigh: 16_384, max: 24_576 };
const MIN_BUDGET = 512;

export const dialect: Dialect = {
  open: (endpoint, { modelId }) => createGoogleGenerativeAI(endpoint).languageModel(modelId),

  replay(parts, { baseModel }) {
    const kept = parts.filter((part) => part.type !== 'reasoning' || isSigned(part));
    return PREDATES_GEMINI_3.test(baseModel) ? kept : withFirstCallSigned(kept);
  },

  tune(call, { effort, maxOutputTokens }, { baseModel }) {
    const amount = effort && thinkingAmount(effort, maxOutputTokens, baseModel);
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
