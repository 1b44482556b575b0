import type { ModelInfo } from '#agent';

export const DEMO: ModelInfo = {
  id: 'demo',
  origin: 'demo',
  contextWindow: 1_000_000,
  maxOutputTokens: null,
  price: { input: 0, output: 0 },
  scripted: true,
};
