import { randomUUID } from 'node:crypto';
import { toContent, type ContentPart } from '#agent';
import { messageOf, shorten } from '#protocol';
import { declined, inert, type Conversation, type Opening, type Protocol } from '../harness.ts';
import { object, objects, string, type Json } from '../json.ts';
import type { Program } from '../program.ts';
import { otherTool, shellUse, type Use } from '../tools.ts';
import { claudeLaunch, endOf, serverTroubles, THREAD_MISSING } from './settings.ts';

/** Their inputs are those of Paddock's tools of the same names. The rest of its tools reach the web or start other agents. */
const TOOLS = ['Bash', 'Read', 'Write', 'Edit', 'Glob', 'Grep'];

function useOf(name: string, input: Json): Use {
  if (name === 'Bash') return shellUse(string(input['command']));
  return TOOLS.includes(name) ? { tool: name.toLowerCase(), input } : otherTool(name, input);
}

function partsOf(content: unknown): ContentPart[] {
  if (typeof content === 'string') return [{ type: 'text', text: content }];
  return objects(content).map(({ type, text }) => ({ type: 'text', text: string(text) || `[${string(type)}]` }));
}

class ClaudeSession implements Conversation {
  readonly thread: string;
  readonly takesImages = true;
  readonly #program: Program;
  readonly #waiting = new Map<unknown, (response: Json) => void>();
  /** Steers that it has not echoed. One that came too late for a prompt begins another, whose result is the end. */
  readonly #unread = new Set<unknown>();
  /** Calls that it has made and not asked about. */
  readonly #made = new Map<string, Use>();
  #streamed = false;
  #fresh = true;

  constructor(
    private readonly opening: Opening,
    resumed: string | null,
  ) {
    this.thread = resumed ?? randomUUID();
    const launch = claudeLaunch(opening, TOOLS, [`${resumed ? '--resume' : '--session-id'}=${this.thread}`]);
    const args = [
      ...launch.args,
      ...['--input-format', 'stream-json', '--output-format', 'stream-json', '--permission-prompt-tool', 'stdio'],
      ...['--include-partial-messages', '--replay-user-messages'],
    ];
    this.#program = opening.start({ ...launch, args }, (frame) => this.#read(object(frame)));
  }

  async open(): Promise<this> {
    await this.#control({ subtype: 'initialize', appendSystemPrompt: this.opening.instructions });
    return this;
  }

  prompt(parts: ContentPart[], uuid = randomUUID()): void {
    this.#program.send({ type: 'user', uuid, message: { role: 'user', content: toContent(inert(parts)) } });
  }

  steer(parts: ContentPart[]): void {
    const uuid = randomUUID();
    this.#unread.add(uuid);
    this.prompt(parts, uuid);
  }

  interrupt(): void {
    this.#unread.clear();
    // Whoever interrupts kills the program if no end follows.
    this.#control({ subtype: 'interrupt' }).catch(() => undefined);
  }

  async #control(request: { subtype: string } & Json): Promise<void> {
    const id = randomUUID();
    const answer = new Promise<Json>((resolve) => this.#waiting.set(id, resolve));
    this.#program.send({ type: 'control_request', request_id: id, request });
    const { subtype, error } = await this.#program
      .control(request.subtype, answer)
      .finally(() => this.#waiting.delete(id));
    if (subtype !== 'success') throw new Error(`It refused ${request.subtype}: ${string(error)}`);
  }

  #read(frame: Json): void {
    const { report } = this.opening;
    const blocks = objects(object(frame['message'])['content']);
    switch (frame['type']) {
      case 'control_response':
        return this.#waiting.get(object(frame['response'])['request_id'])?.(object(frame['response']));
      case 'control_request':
        return this.#requested(frame['request_id'], object(frame['request']));
      case 'system':
        if (frame['subtype'] === 'compact_boundary') report({ kind: 'compacted' });
        return serverTroubles(frame).forEach(report);
      case 'stream_event':
        return this.#stream(object(frame['event']));
      case 'assistant':
        // An error from the provider is shown as a message too, and comes again with the result.
        return frame['error'] ? undefined : blocks.forEach((block) => this.#said(block));
      case 'user':
        this.#unread.delete(frame['uuid']);
        return blocks.forEach((block) => block['type'] === 'tool_result' && this.#finished(block));
      case 'result':
        if (this.#unread.size === 0 || frame['is_error']) report(endOf(frame));
        return;
      default:
    }
  }

  #stream({ type, delta }: Json): void {
    if (type === 'content_block_start') this.#fresh = true;
    const { text, thinking } = object(delta);
    if (!text && !thinking) return;
    this.opening.report({ kind: text ? 'text' : 'reasoning', text: string(text ?? thinking), fresh: this.#fresh });
    this.#fresh = false;
    this.#streamed = true;
  }

  #said({ type, id, name, input, text }: Json): void {
    if (type === 'text' && !this.#streamed) this.opening.report({ kind: 'text', text: string(text), fresh: true });
    this.#streamed = false;
    if (type === 'tool_use' && TOOLS.includes(string(name)))
      this.#made.set(string(id), useOf(string(name), object(input)));
  }

  #finished({ tool_use_id, content, is_error }: Json): void {
    const key = string(tool_use_id);
    const use = this.#made.get(key);
    this.#made.delete(key);
    // It checks a call's input before it asks, and one that fails the check has done nothing.
    if (use && !is_error) this.opening.report({ kind: 'action', action: { key, ...use } });
    this.opening.report({ kind: 'result', key, parts: partsOf(content), isError: is_error === true });
  }

  #requested(request_id: unknown, { subtype, tool_name, tool_use_id, input }: Json): void {
    const respond = (fields: object) =>
      this.#program.send({ type: 'control_response', response: { request_id, ...fields } });
    if (subtype !== 'can_use_tool') {
      this.opening.report(declined(`request ${JSON.stringify(shorten(string(subtype), 100))}`));
      return respond({ subtype: 'error', error: 'Paddock does not serve this request.' });
    }
    // With no `updatedPermissions`, it asks again the next time.
    const answer = (message: string | null): void =>
      respond({
        subtype: 'success',
        response: message === null ? { behavior: 'allow', updatedInput: input } : { behavior: 'deny', message },
      });
    const [key, name] = [string(tool_use_id), string(tool_name)];
    this.#made.delete(key);
    if (key && name)
      return this.opening.report({ kind: 'action', action: { key, ...useOf(name, object(input)) }, answer });
    this.opening.report(declined('request for approval, which did not say what it was for'));
    answer('The request was malformed.');
  }
}

export const claudeStreamJson: Protocol = {
  name: 'claude-stream-json',
  steers: true,
  explainsRefusals: true,
  open: (opening) =>
    new ClaudeSession(opening, opening.thread).open().catch((error: unknown) => {
      if (!opening.thread || !THREAD_MISSING.test(messageOf(error))) throw error;
      return new ClaudeSession(opening, null).open();
    }),
};
