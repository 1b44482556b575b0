import { ProviderModel, read, type ProviderType } from '#protocol';
import { Mistake } from './mistake.ts';
import { prompt, readLine } from './terminal/input.ts';
import { stderr } from './terminal/screen.ts';

/** What `provider add` and `provider update` are told of a provider and its model. */
export interface Particulars {
  baseUrl?: string;
  apiKey?: string | false;
  model?: string;
  contextWindow?: number;
  maxOutputTokens?: number;
  inputPrice?: number;
  outputPrice?: number;
  cacheReadPrice?: number;
  cacheWritePrice?: number;
}

export function modelFacts(options: Particulars): Omit<ProviderModel, 'id'> {
  const { inputPrice: input, outputPrice: output, cacheReadPrice: cache_read, cacheWritePrice: cache_write } = options;
  const priced = [input, output, cache_read, cache_write].some((price) => price !== undefined);
  if (priced && (input === undefined || output === undefined)) {
    throw new Mistake('A price needs both --input-price and --output-price.');
  }
  const given = {
    context_window: options.contextWindow,
    max_output_tokens: options.maxOutputTokens,
    price: priced ? { input, output, cache_read, cache_write } : undefined,
  };
  const facts = read(ProviderModel.omit({ id: true }), given, 'the model');
  if (!facts.ok) throw new Mistake(facts.message);
  return facts.value;
}

export async function readKey(type: ProviderType, { apiKey }: Particulars): Promise<string | undefined> {
  if (apiKey === false) return undefined;
  const optional = type === 'openai_compatible';
  const question = `API key for ${type} (not shown${optional ? '; Enter for none' : ''}): `;
  if (apiKey === undefined && !process.stdin.isTTY) stderr.note('Reading the API key from stdin.');
  const key = (apiKey ?? (await (process.stdin.isTTY ? prompt(question, { hidden: true }) : readLine())))?.trim();
  if (key || optional) return key || undefined;
  throw new Mistake(
    'No API key was given. Type it at the prompt or pipe it in; --no-api-key says that none is needed.',
  );
}
