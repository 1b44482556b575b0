import { createAzure } from '@ai-sdk/azure';
import type { Dialect } from './dialect.ts';
import { dialect as openai } from './openai.ts';

/** The Responses API on Azure. */
export const dialect: Dialect = {
  ...openai,
  // The SDK would guess a version from the host's name, so its URL is replaced with the route's.
  open: (endpoint, { modelId }) =>
    createAzure({
      ...endpoint,
      fetch: (_url, init) => endpoint.fetch(`${endpoint.baseURL}/responses`, init),
    }).responses(modelId),
};
