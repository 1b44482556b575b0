import type { ProviderModel, ProviderType } from '#protocol';

export interface ProviderConfig {
  id: string;
  name: string;
  type: ProviderType;
  baseUrl: string | null;
  models: ProviderModel[];
  shared: boolean;
}

const DEFAULT_BASE_URLS: Record<ProviderType, string | null> = {
  anthropic: 'https://api.anthropic.com/v1',
  openai: 'https://api.openai.com/v1',
  google: 'https://generativelanguage.googleapis.com/v1beta',
  openai_compatible: null,
};

/**
 * The URL to which a request's path is appended: it names a version and has no trailing slash.
 * Null for an `openai_compatible` provider without a base URL, as that type has no default.
 */
export function providerBaseUrl(type: ProviderType, baseUrl: string | null): string | null {
  if (!baseUrl) return DEFAULT_BASE_URLS[type];
  const { origin, pathname } = new URL(baseUrl);
  const path = pathname.replace(/\/+$/, '').replace(/\/(chat\/completions|responses|messages)$/, '');
  // Gemini's v1 lacks parts of tool calling and thinking.
  if (type === 'google')
    return origin + (/\/v\d+(alpha|beta)/.test(path) ? path : `${path.replace(/\/v1$/, '')}/v1beta`);
  // Elsewhere a version in the middle counts, as in /v1beta/openai. Anthropic's is always last, also behind a gateway.
  const versioned = type === 'anthropic' ? /\/v\d+$/ : /\/v\d+((alpha|beta)\d*)?(\/|$)/;
  return origin + (versioned.test(path) ? path : `${path}/v1`);
}
