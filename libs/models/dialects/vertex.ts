// This uses the SDK's entry points for edge runtimes, because those for Node load a library that looks for ambient credentials.
import { createVertexAnthropic } from '@ai-sdk/google-vertex/anthropic/edge';
import { createVertex } from '@ai-sdk/google-vertex/edge';
import { dialect as anthropic } from './anthropic.ts';
import type { Dialect } from './dialect.ts';
import { dialect as google } from './google.ts';

export const gemini: Dialect = {
  ...google,
  open: (endpoint, { modelId }) => createVertex(endpoint).languageModel(modelId),
};

export const claude: Dialect = {
  ...anthropic,
  open: ({ apiKey, ...endpoint }, { modelId }) =>
    createVertexAnthropic({ ...endpoint, generateAuthToken: () => Promise.resolve(apiKey) }).languageModel(modelId),
};
