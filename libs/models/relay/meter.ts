import type { Usage } from '#agent';
import { parseJson, type ApiFormat } from '#protocol';
import { usageIn } from '../providers/usage.ts';

/** Reads a reply's token usage from its bytes as they pass. Providers repeat their running totals, so the last one counts. */
export class UsageMeter {
  usage: Usage | null = null;
  readonly #decoder = new TextDecoder();
  #rest = '';

  constructor(
    private readonly format: ApiFormat,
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
    const seen = text.includes('"usage') ? usageIn(this.format, parseJson(text.replace(/^data:/, ''))) : null;
    if (!seen) return;
    // Anthropic's last event may report only the output.
    this.usage =
      seen.input + seen.cacheRead + seen.cacheWrite > 0 || !this.usage ? seen : { ...this.usage, output: seen.output };
  }
}
