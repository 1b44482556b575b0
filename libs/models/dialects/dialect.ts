import type {
  LanguageModelV3,
  LanguageModelV3CallOptions,
  LanguageModelV3FinishReason,
  SharedV3ProviderMetadata,
} from '@ai-sdk/provider';
import type { AssistantPart, ModelRequest, Usage } from '#agent';
import type { Route } from '../providers/route.ts';

/** The SDKs read a key or a URL from the environment unless they are given a string, so neither is optional. */
export interface Endpoint {
  baseURL: string;
  apiKey: string;
  fetch: typeof fetch;
}

/** What sets one provider's API apart from the others. */
export interface Dialect {
  open(endpoint: Endpoint, route: Route): LanguageModelV3;
  /** Whether a result can hold images. If not, they follow it in a user message. */
  imagesInResults: boolean;
  /** Mistral's models take only call ids of nine letters and digits, on whichever server they run. */
  shortCallIds?: true;
  /** Prepares an earlier assistant message to be sent back. Other models' opaque data has already been removed from it. */
  replay(parts: AssistantPart[], route: Route): AssistantPart[];
  /** Adds the options for caching and effort. */
  tune(call: LanguageModelV3CallOptions, request: ModelRequest, route: Route): LanguageModelV3CallOptions;
  /** The SDKs finish a stream that merely closed. This tells whether the provider itself ended it. */
  ended(reason: LanguageModelV3FinishReason, eventTypes: ReadonlySet<unknown>): boolean;
  /** Usage that an event reports before the end, which is billed even if the end never comes. */
  earlyUsage?(event: unknown): Usage | null;
  /** Reads the provider's own report of usage, where the SDK misses a part of it. */
  finalUsage?(raw: unknown): Usage | null;
  /** Metadata that must be sent back with the reply but belongs to no single part. It is stored with the first part. */
  carried?(metadata: SharedV3ProviderMetadata | undefined): SharedV3ProviderMetadata | undefined;
}
