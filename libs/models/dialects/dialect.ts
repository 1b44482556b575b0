import type {
  LanguageModelV3,
  LanguageModelV3CallOptions,
  LanguageModelV3FinishReason,
  SharedV3ProviderMetadata,
} from '@ai-sdk/provider';
import type { AssistantPart, ModelRequest, Usage } from '#agent';
import type { ModelRoute } from '../providers/route.ts';

/** The SDKs read a key or a URL from the environment unless they are given a string, so neither is optional. */
export interface SdkEndpoint {
  baseURL: string;
  apiKey: string;
  fetch: typeof fetch;
}

/** How one provider's API differs from the others. */
export interface Dialect {
  open(endpoint: SdkEndpoint, route: ModelRoute): LanguageModelV3;
  /** Set if a tool result can hold images. Otherwise they follow it in a user message. */
  imagesInResults?: true;
  /** Mistral's models take only call ids of nine letters and digits, on whichever server they run. */
  shortCallIds?: true;
  /** Prepares an earlier assistant message to be sent back. Other models' opaque data has already been removed from it. */
  replay?(parts: AssistantPart[], route: ModelRoute): AssistantPart[];
  /** Adds the options for caching and effort. */
  tune(call: LanguageModelV3CallOptions, request: ModelRequest, route: ModelRoute): LanguageModelV3CallOptions;
  /**
   * Whether the provider itself ended the stream, since the SDKs also report a finish when it merely closed. By default,
   * the provider did if it gave a finish reason.
   */
  ended?(reason: LanguageModelV3FinishReason, eventTypes: ReadonlySet<unknown>): boolean;
  /** Reads the usage in an early event. It is billed even if the stream never finishes. */
  earlyUsage?(event: unknown): Usage | null;
  /** Reads the provider's own report of usage, where the SDK misses a part of it. */
  finalUsage?(raw: unknown): Usage | null;
  /** Metadata that must be sent back with the reply but belongs to no single part. It is stored with the first part. */
  replyMetadata?(metadata: SharedV3ProviderMetadata | undefined): SharedV3ProviderMetadata | undefined;
}
