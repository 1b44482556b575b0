import { createMistral } from '@ai-sdk/mistral';
import type { Dialect } from './dialect.ts';

/** Other models refuse the option: Magistral always thinks, and the rest never do. */
const CAN_CHOOSE_TO_THINK = /^mistral-(small|medium)-(latest|3[.-]5|2[6-9]\d\d)/;

export const dialect: Dialect = {
  open: (endpoint, { modelId }) => createMistral(endpoint).chat(modelId),
  shortCallIds: true,

  tune: (call, { effort }, { baseModel }) =>
    effort && CAN_CHOOSE_TO_THINK.test(baseModel)
      ? { ...call, providerOptions: { mistral: { reasoningEffort: effort === 'low' ? 'none' : 'high' } } }
      : call,
};
