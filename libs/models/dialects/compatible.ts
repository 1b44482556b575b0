import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { at } from '#protocol';
import { regularChunks } from './chat-chunks.ts';
import type { Dialect } from './dialect.ts';
import { PREDATES_GEMINI_3, withFirstCallSigned } from './thought-signatures.ts';

export const dialect: Dialect = {
  open: (endpoint, modelId) =>
    createOpenAICompatible({
      ...endpoint,
      name: 'compatible',
      includeUsage: true,
      async fetch(input, init) {
        const response = await endpoint.fetch(input, init);
        return new Response(response.body?.pipeThrough(regularChunks()), { headers: response.headers });
      },
    }).chatModel(modelId),
  imagesInResults: false,

  // This format signs nothing, except when it fronts Gemini. The SDK then reads the signature under another key.
  replay(parts, modelId) {
    const kept = parts
      .filter(({ type }) => type !== 'reasoning')
      .map((part) => (part.opaque ? { ...part, opaque: { google: at(part.opaque, 'compatible') } } : part));
    return modelId.includes('gemini-') && !PREDATES_GEMINI_3.test(modelId) ? withFirstCallSigned(kept) : kept;
  },

  tune(call, { effort }) {
    if (effort === undefined) return call;
    const reasoningEffort = effort === 'low' || effort === 'medium' ? effort : 'high';
    return { ...call, providerOptions: { compatible: { reasoningEffort } } };
  },

  ended: (reason) => reason.raw !== undefined,
};
