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

/** Reads the usage from an event or a whole reply, in the provider's own format. */
export function usageIn(format: ApiFormat, event: unknown): Usage | null {
  const usage =
    at(event, 'usage') ?? at(event, 'message', 'usage') ?? at(event, 'response', 'usage') ?? at(event, 'usageMetadata');
  const read = (...path: string[]): number => {
    const value = at(usage, ...path);
    return typeof value === 'number' ? value : 0;
  };
  // Only Anthropic counts cached input separately. The others include it in the input.
  if (format === 'anthropic') {
    const cache = { cacheRead: read('cache_read_input_tokens'), cacheWrite: read('cache_creation_input_tokens') };
    return usageOf({ input: read('input_tokens'), ...cache, output: read('output_tokens') });
  }
  if (format === 'google') {
    const cacheRead = read('cachedContentTokenCount');
    const output = read('candidatesTokenCount') + read('thoughtsTokenCount');
    return usageOf({ input: read('promptTokenCount') - cacheRead, cacheRead, cacheWrite: 0, output });
  }
  const [input, output] =
    format === 'openai' ? ['input_tokens', 'output_tokens'] : ['prompt_tokens', 'completion_tokens'];
  // DeepSeek and Mistral have their own names for cached input.
  const cacheRead =
    read(`${input}_details`, 'cached_tokens') || read('prompt_cache_hit_tokens') || read('num_cached_tokens');
  const cacheWrite = read(`${input}_details`, 'cache_write_tokens');
  return usageOf({ input: read(input) - cacheRead - cacheWrite, cacheRead, cacheWrite, output: read(output) });
}
