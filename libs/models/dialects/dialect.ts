import type { LanguageModelV3, LanguageModelV3CallOptions, LanguageModelV3FinishReason } from '@ai-sdk/provider';
import type { AssistantPart, ModelRequest, Usage } from '#agent';
import type { ProviderType } from '#protocol';

/** The SDKs read a key or a URL from the environment unless they are given a string, so neither is optional. */
export interface Endpoint {
  baseURL: string;
  apiKey: string;
  fetch: typeof fetch;
}

/** What sets one provider format apart from the others. */
export interface Dialect {
  open(endpoint: Endpoint, modelId: string): LanguageModelV3;
  /** Whether a result can hold images. If not, they follow it in a user message. */
  imagesInResults: boolean;
  /** An assistant message as the model takes it back. The parts hold nothing of another origin. */
  replay(parts: AssistantPart[], modelId: string): AssistantPart[];
  /** Adds the options for caching and effort. */
  tune(call: LanguageModelV3CallOptions, request: ModelRequest, modelId: string): LanguageModelV3CallOptions;
  /** The SDKs finish a stream that merely closed. This tells whether the provider itself ended it. */
  ended(reason: LanguageModelV3FinishReason, eventTypes: ReadonlySet<unknown>): boolean;
  /** Usage that an event reports before the end, which is billed even if the end never comes. */
  earlyUsage?(event: unknown): Usage | null;
}

const LOADERS: Record<ProviderType, () => Promise<{ dialect: Dialect }>> = {
  anthropic: () => import('./anthropic.ts'),
  openai: () => import('./openai.ts'),
  google: () => import('./google.ts'),
  openai_compatible: () => import('./compatible.ts'),
};

const loaded = new Map<ProviderType, Promise<Dialect>>();

/** Loads the provider's SDK at first use. Even a cached `import()` takes time, so the result is kept. */
export function dialectOf(type: ProviderType): Promise<Dialect> {
  const dialect = loaded.get(type) ?? LOADERS[type]().then((module) => module.dialect);
  loaded.set(type, dialect);
  return dialect;
}
