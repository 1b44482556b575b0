// The fallback protocol, with one process for each prompt. Such a process cannot ask for approval, so its built-in
// tools are off, and it uses Paddock's tools over MCP, where the policy applies.
import type { ContentPart } from '#agent';
import { object, string, type JsonObject } from './json.ts';
import type { AgentProgram, ProgramLaunch } from './program.ts';
import {
  threadLost,
  type Conversation,
  type ConversationOptions,
  type HarnessProtocol,
  type ProgramEvent,
} from './protocol.ts';

interface OneShotAdapter {
  launch(options: ConversationOptions, thread: string | null): ProgramLaunch;
  threadOf(frame: JsonObject): unknown;
  eventsOf(frame: JsonObject): ProgramEvent[];
  /** What the program says when it cannot find the thread to resume. */
  missing: RegExp;
}

class OneShotConversation implements Conversation {
  thread: string | null;
  readonly takesImages = false;
  #program: AgentProgram | undefined;
  #interrupted = false;

  constructor(
    private readonly options: ConversationOptions,
    private readonly adapter: OneShotAdapter,
  ) {
    this.thread = options.thread;
  }

  prompt(parts: ContentPart[]): void {
    const text = parts.flatMap((part) => (part.type === 'text' ? part.text : [])).join('\n\n');
    void this.#run(`<instructions>\n${this.options.instructions}\n</instructions>\n\n${text}`).then(this.options.emit);
  }

  interrupt(): void {
    this.#interrupted = true;
    this.#program?.kill();
  }

  /** Resolves with the last event only once the process has exited, because by then it has saved its thread. */
  async #run(text: string): Promise<ProgramEvent> {
    const { options, adapter, thread } = this;
    let end: ProgramEvent | undefined;
    this.#program = options.start({ ...adapter.launch(options, thread), oneShot: true }, (given) => {
      const frame = object(given);
      this.thread = string(adapter.threadOf(frame)) || this.thread;
      for (const event of adapter.eventsOf(frame)) {
        if (event.kind === 'end' || event.kind === 'failed') end = event;
        else options.emit(event);
      }
    });
    this.#program.feed(text);
    const { message } = await this.#program.ended;
    if (thread && !this.#interrupted && end?.kind !== 'end' && adapter.missing.test(message)) {
      this.thread = null;
      options.emit(threadLost);
      return this.#run(text);
    }
    return end ?? { kind: 'failed', message: `Its output ended with no result. ${message}` };
  }
}

export const oneShot = (adapter: OneShotAdapter): HarnessProtocol => ({
  name: 'one-shot',
  steers: false,
  explainsRefusals: true,
  open: (options) => Promise.resolve(new OneShotConversation(options, adapter)),
});
