import type { Usage } from '#agent';
import { at, parseJson, type ProviderType } from '#protocol';
import { usageOf } from '../usage.ts';

const number = (value: unknown): number => (typeof value === 'number' ? value : 0);

/** Only Anthropic counts cached input apart from the rest. */
function countsOf(type: ProviderType, event: unknown): Record<keyof Usage, unknown> {
  const usage =
    at(event, 'usage') ?? at(event, 'message', 'usage') ?? at(event, 'response', 'usage') ?? at(event, 'usageMetadata');
  const count = (...path: string[]): number => number(at(usage, ...path));
  const within = (all: number, cacheRead: number, cacheWrite: number, output: number) => ({
    input: all - cacheRead - cacheWrite,
    cacheRead,
    cacheWrite,
    output,
  });
  if (type === 'anthropic')
    return {
      input: count('input_tokens'),
      cacheRead: count('cache_read_input_tokens'),
      cacheWrite: count('cache_creation_input_tokens'),
      output: count('output_tokens'),
    };
  if (type === 'google')
    return within(
      count('promptTokenCount'),
      count('cachedContentTokenCount'),
      0,
      count('candidatesTokenCount') + count('thoughtsTokenCount'),
    );
  const [input, output] =
    type === 'openai' ? ['input_tokens', 'output_tokens'] : ['prompt_tokens', 'completion_tokens'];
  return within(
    count(input),
    count(`${input}_details`, 'cached_tokens'),
    count(`${input}_details`, 'cache_write_tokens'),
    count(output),
  );
}

/** Reads what a reply cost from its bytes as they pass. Providers repeat their running totals, so the last stands. */
export class Meter {
  usage: Usage | null = null;
  readonly #decoder = new TextDecoder();
  #rest = '';

  constructor(
    private readonly type: ProviderType,
    private readonly streamed: boolean,
  ) {}

  write(chunk: Uint8Array): void {
    const text = this.#decoder.decode(chunk, { stream: true });
    const end = this.streamed ? text.lastIndexOf('\n') : -1;
    if (end === -1) return void (this.#rest += text);
    for (const line of (this.#rest + text.slice(0, end)).split('\n')) this.#read(line);
    this.#rest = text.slice(end + 1);
  }

  end(): void {
    this.#read(this.#rest);
  }

  #read(text: string): void {
    const seen = text.includes('"usage') ? usageOf(countsOf(this.type, parseJson(text.replace(/^data:/, '')))) : null;
    if (!seen) return;
    // Anthropic's last event may give the output alone.
    this.usage =
      seen.input + seen.cacheRead + seen.cacheWrite > 0 || !this.usage ? seen : { ...this.usage, output: seen.output };
  }
}
