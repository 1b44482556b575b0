import type { LanguageModelV3FinishReason, SharedV3ProviderMetadata } from '@ai-sdk/provider';
import type { Attempt } from '#agent';
import { at, RefusalCategory, shorten, storableText } from '#protocol';
import { ProviderError } from './providers/errors.ts';

export type ReplyStop = Pick<Extract<Attempt, { kind: 'replied' }>, 'stop' | 'stopDetails'>;

const MAX_EXPLANATION_CHARS = 1000;

// The SDKs know only their own provider's reasons, and call the rest "other".
const SERVER_FAULT = /^(error|abort|network_error|insufficient_system_resource)$/;
const MALFORMED = /malformed|unexpected/i;
const LENGTH = /length|context_window|max_tokens/i;
const REFUSAL = /content_filter|sensitive|safety|prohibited|recitation|refusal|blocklist|model_armor/i;
const END = /^(end|eos|stop|tool_?(use|call)|function_call|complete|finished|normal)/i;

/** How a reply ended. It throws unless the finish reason is known to mean a usable reply. */
export function stopOf(
  { unified, raw = '' }: LanguageModelV3FinishReason,
  metadata?: SharedV3ProviderMetadata,
): ReplyStop {
  const said = `it ended the reply with ${raw || 'an error'}`;
  if (SERVER_FAULT.test(raw) || (unified === 'error' && !MALFORMED.test(raw)))
    throw new ProviderError('unavailable', said);
  if (MALFORMED.test(raw)) throw new ProviderError('invalid_reply', said);
  if (unified === 'length' || LENGTH.test(raw)) return { stop: 'length' };
  if (unified === 'content-filter' || REFUSAL.test(raw)) return refusal(raw, at(metadata, 'anthropic', 'stopDetails'));
  if (unified !== 'other' || raw === '' || END.test(raw)) return { stop: 'end' };
  throw new ProviderError('invalid_reply', said);
}

/** Only Anthropic has categories. For other providers, the explanation quotes their finish reason. */
function refusal(raw: string, details: unknown): ReplyStop {
  const given = at(details, 'category');
  const category = RefusalCategory.safeParse(given).data ?? null;
  const reason = typeof given === 'string' ? given : raw;
  const explained = at(details, 'explanation');
  const unnamed = category === null && reason !== 'refusal' ? `The provider's reason is ${reason}.` : null;
  const text = typeof explained === 'string' ? explained : unnamed;
  const explanation = text && storableText(shorten(text, MAX_EXPLANATION_CHARS));
  return { stop: 'refusal', stopDetails: { type: 'refusal', category, explanation } };
}
