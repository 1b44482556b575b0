import { appendFileSync, renameSync, statSync } from 'node:fs';
import { z } from 'zod';
import { parseJson } from '#protocol';

const MAX_BYTES = 10 * 1024 * 1024;
const REPEAT_MS = 60_000;

const Warning = z.object({
  level: z.enum(['warn', 'error', 'fatal']),
  msg: z.string().optional(),
  err: z.union([z.string(), z.object({ message: z.string() }).transform(({ message }) => message)]).optional(),
});

/** Writes the servers' output to a file that is rotated once, and shows their warnings on the terminal too. */
export class ServerLog {
  #shownAt = new Map<string, number>();

  constructor(
    readonly path: string,
    private readonly maxBytes = MAX_BYTES,
  ) {}

  record(source: string, line: string): void {
    const entry = parseJson(line);
    this.#append(entry ? line : plainEntry(source, 'info', line));
    const warning = Warning.safeParse(entry).data;
    if (warning) this.#show(`${source}: ${[warning.msg, warning.err].filter(Boolean).join(': ')}`);
  }

  warn(text: string): void {
    this.record('paddock', plainEntry('paddock', 'warn', text));
  }

  #append(line: string): void {
    try {
      appendFileSync(this.path, `${line}\n`, { mode: 0o600 });
      if (statSync(this.path).size >= this.maxBytes) renameSync(this.path, `${this.path}.1`);
    } catch (error) {
      // A full disk must not crash the supervisor, and with it every server.
      this.#show(`paddock: cannot write to ${this.path}: ${String(error)}`);
    }
  }

  #show(text: string): void {
    const now = Date.now();
    for (const [shown, at] of this.#shownAt) if (now - at > REPEAT_MS) this.#shownAt.delete(shown);
    if (this.#shownAt.has(text)) return;
    this.#shownAt.set(text, now);
    // A message can quote a tenant or a provider, so strip the control characters that could drive the operator's
    // terminal.
    console.error(text.replace(/[^\P{Cc}\n]/gu, ' '));
  }
}

function plainEntry(name: string, level: string, msg: string): string {
  return JSON.stringify({ level, time: new Date().toISOString(), name, msg });
}
