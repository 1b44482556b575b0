// One process a prompt. It cannot ask, so its own tools are off, and it works through Paddock's, which pass the gate.
import type { ContentPart } from '#agent';
import { claudeLaunch, endOf, THREAD_MISSING } from './claude/settings.ts';
import { codexLaunch } from './codex/settings.ts';
import { geminiLaunch } from './gemini.ts';
import { threadLost, type Conversation, type Opening, type Protocol, type Report } from './harness.ts';
import { object, string, type Json } from './json.ts';
import type { Launch, Program } from './program.ts';

interface Dialect {
  launch(opening: Opening, thread: string | null): Launch;
  threadOf(frame: Json): unknown;
  reportsOf(frame: Json): Report[];
  /** What the program says when it cannot find the thread to resume. */
  missing: RegExp;
}

const END: Report = { kind: 'end', stop: 'end' };
const failed = (error: unknown): Report => ({ kind: 'failed', message: string(object(error)['message']) });
const withArgs = (launch: Launch, before: string[], after: string[]): Launch => ({
  ...launch,
  args: [...before, ...launch.args, ...after],
});

class OneShots implements Conversation {
  thread: string | null;
  readonly takesImages = false;
  #program: Program | undefined;
  #interrupted = false;

  constructor(
    private readonly opening: Opening,
    private readonly dialect: Dialect,
  ) {
    this.thread = opening.thread;
  }

  prompt(parts: ContentPart[]): void {
    const text = parts.flatMap((part) => (part.type === 'text' ? part.text : [])).join('\n\n');
    void this.#run(`<instructions>\n${this.opening.instructions}\n</instructions>\n\n${text}`).then(
      this.opening.report,
    );
  }

  interrupt(): void {
    this.#interrupted = true;
    this.#program?.kill();
  }

  /** The end is reported only when the process has gone, by which time it has saved its thread. */
  async #run(text: string): Promise<Report> {
    const { opening, dialect, thread } = this;
    let end: Report | undefined;
    this.#program = opening.start({ ...dialect.launch(opening, thread), brief: true }, (given) => {
      const frame = object(given);
      this.thread = string(dialect.threadOf(frame)) || this.thread;
      for (const report of dialect.reportsOf(frame)) {
        if (report.kind === 'end' || report.kind === 'failed') end = report;
        else opening.report(report);
      }
    });
    this.#program.feed(text);
    const { why } = await this.#program.ended;
    if (thread && !this.#interrupted && end?.kind !== 'end' && dialect.missing.test(why)) {
      this.thread = null;
      opening.report(threadLost);
      return this.#run(text);
    }
    return end ?? { kind: 'failed', message: `Its output ended with no result. ${why}` };
  }
}

const oneShot = (dialect: Dialect): Protocol => ({
  name: 'one-shot',
  steers: false,
  explainsRefusals: true,
  open: (opening) => Promise.resolve(new OneShots(opening, dialect)),
});

export const codexExec = oneShot({
  launch: (opening, thread) =>
    withArgs(
      codexLaunch(opening, ['features.shell_tool=false', 'features.view_image=false']),
      ['exec', '--json', '--skip-git-repo-check'],
      [...(thread ? ['resume', '--', thread] : []), '-'],
    ),
  threadOf: (frame) => frame['thread_id'],
  reportsOf({ type, item, error }) {
    if (type === 'turn.completed') return [END];
    if (type === 'turn.failed') return [failed(error)];
    const { type: kind, text } = object(type === 'item.completed' && item);
    if (kind !== 'agent_message' && kind !== 'reasoning') return [];
    return [{ kind: kind === 'reasoning' ? kind : 'text', text: string(text), fresh: true }];
  },
  missing: /no rollout found|not found/i,
});

export const claudePrint = oneShot({
  launch: (opening, thread) =>
    withArgs(claudeLaunch(opening, [], thread ? [`--resume=${thread}`] : []), [], ['--output-format', 'stream-json']),
  threadOf: (frame) => frame['session_id'],
  reportsOf(frame) {
    if (frame['type'] === 'result') return [endOf(frame)];
    const { content } = object(frame['type'] === 'assistant' && !frame['error'] && frame['message']);
    const texts = Array.isArray(content) ? content.map((block) => string(object(block)['text'])) : [];
    return texts.filter(Boolean).map((text) => ({ kind: 'text', text, fresh: true }));
  },
  missing: THREAD_MISSING,
});

export const geminiPrompt = oneShot({
  launch: (opening, thread) =>
    withArgs(
      geminiLaunch(opening, 'deny'),
      [],
      [...(thread ? [`--resume=${thread}`] : []), '--output-format=stream-json', '-p', ''],
    ),
  threadOf: (frame) => frame['session_id'],
  reportsOf({ type, role, content, status, error }) {
    if (type === 'result') return [status === 'success' ? END : failed(error)];
    return type === 'message' && role === 'assistant' ? [{ kind: 'text', text: string(content) }] : [];
  },
  missing: /Error resuming session/,
});
