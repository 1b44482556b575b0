import { createAmazonBedrock } from '@ai-sdk/amazon-bedrock';
import { createBedrockAnthropic } from '@ai-sdk/amazon-bedrock/anthropic';
import { at } from '#protocol';
import { dialect as anthropic } from './anthropic.ts';
import type { Dialect } from './dialect.ts';

const TAKES_AN_EFFORT = /openai\.|nova-2/;

/** Claude in its own format, which has all of its options for thinking and caching. */
export const claude: Dialect = {
  ...anthropic,
  open: (endpoint, { modelId }) => createBedrockAnthropic(endpoint).languageModel(modelId),
};

/** The Converse API, for every other maker's models. */
export const converse: Dialect = {
  open: (endpoint, { modelId }) => createAmazonBedrock(endpoint).languageModel(modelId),
  shortCallIds: true,

  replay: (parts) => parts.filter(({ type, opaque }) => type !== 'reasoning' || at(opaque, 'bedrock')),

  tune(call, { effort }, { baseModel }) {
    if (!effort || !TAKES_AN_EFFORT.test(baseModel)) return call;
    const maxReasoningEffort = effort === 'low' || effort === 'medium' ? effort : 'high';
    const enabled = baseModel.includes('nova-2') && { type: 'enabled' };
    return { ...call, providerOptions: { bedrock: { reasoningConfig: { ...enabled, maxReasoningEffort } } } };
  },
};
