import type { Usage } from '#agent';
import { at, type ApiFormat } from '#protocol';

// Far above any real request, and low enough to fit a 32-bit column.
const MAX_COUNT = 1_000_000_000;

const count = (value: unknown): number =>
  typeof value === 'number' && value > 0 ? Math.min(Math.round(value), MAX_COUNT) : 0;

/** Every request has some input, so a report of all zeros counts as missing. */
export function usageOf(reported: Record<keyof Usage, unknown>): Usage | null {
  const usage = {
    input: count(reported.input),
    cacheRead: count(reported.cacheRead),
    cacheWrite: count(reported.cacheWrite),
    output: count(reported.output),
  };
  return Object.values(usage).some(Boolean) ? usage : null;
}

/** The usage that an event or a whole reply reports, in the provider's own terms. */
export const usageIn = (format: ApiFormat, event: unknown): Usage | null => usageOf(countsOf(format, event));

const number = (value: unknown): number => (typeof value === 'number' ? value : 0);

/** Only Anthropic counts cached input apart from the rest. */
function countsOf(format: ApiFormat, event: unknown): Record<keyof Usage, unknown> {
  const usage =
    at(event, 'usage') ?? at(event, 'message', 'usage') ?? at(event, 'response', 'usage') ?? at(event, 'usageMetadata');
  const count = (...path: string[]): number => number(at(usage, ...path));
  const within = (all: number, cacheRead: number, cacheWrite: number, output: number) => ({
    input: all - cacheRead - cacheWrite,
    cacheRead,
    cacheWrite,
    output,
  });
  if (format === 'anthropic')
    return {
      input: count('input_tokens'),
      cacheRead: count('cache_read_input_tokens'),
      cacheWrite: count('cache_creation_input_tokens'),
      output: count('output_tokens'),
    };
  if (format === 'google')
    return within(
      count('promptTokenCount'),
      count('cachedContentTokenCount'),
      0,
      count('candidatesTokenCount') + count('thoughtsTokenCount'),
    );
  const [input, output] =
    format === 'openai' ? ['input_tokens', 'output_tokens'] : ['prompt_tokens', 'completion_tokens'];
  return within(
    count(input),
    // DeepSeek and Mistral have names of their own for it.
    count(`${input}_details`, 'cached_tokens') || count('prompt_cache_hit_tokens') || count('num_cached_tokens'),
    count(`${input}_details`, 'cache_write_tokens'),
    count(output),
  );
}
