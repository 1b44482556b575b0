import { randomUUID } from 'node:crypto';
import { toContent, type ContentPart } from '#agent';
import { messageOf, shorten } from '#protocol';
import { object, objects, string, type JsonObject } from '../base/json.ts';
import { withArgs, type AgentProgram } from '../base/program.ts';
import {
  declined,
  escapeCommands,
  type Conversation,
  type ConversationOptions,
  type HarnessProtocol,
} from '../base/protocol.ts';
import { otherTool, shellUse, type ToolUse } from '../base/tools.ts';
import { claudeLaunch, endOf, mcpFailureNotices, THREAD_MISSING } from './settings.ts';

/** These take the same inputs as Paddock's tools of the same names. The other tools reach the web or start other agents. */
const TOOLS = ['Bash', 'Read', 'Write', 'Edit', 'Glob', 'Grep'];

function toolUseOf(name: string, input: JsonObject): ToolUse {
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
  readonly #program: AgentProgram;
  /**
   * The ids of steering messages that Claude Code has not echoed yet. One that comes too late for a prompt starts
   * another prompt, and only that one's result counts as the end.
   */
  readonly #unechoed = new Set<unknown>();
  /** Tool calls for which Claude Code has not asked approval. */
  readonly #unasked = new Map<string, ToolUse>();
  #streamed = false;
  #startsMessage = true;

  constructor(
    private readonly options: ConversationOptions,
    resumed: string | null,
  ) {
    this.thread = resumed ?? randomUUID();
    const launch = claudeLaunch(options, TOOLS, [`${resumed ? '--resume' : '--session-id'}=${this.thread}`]);
    const args = [
      ...['--input-format', 'stream-json', '--output-format', 'stream-json', '--permission-prompt-tool', 'stdio'],
      ...['--include-partial-messages', '--replay-user-messages'],
    ];
    this.#program = options.start(withArgs(launch, [], args), (frame) => this.#onFrame(object(frame)));
  }

  async open(): Promise<this> {
    await this.#control({ subtype: 'initialize', appendSystemPrompt: this.options.instructions });
    return this;
  }

  prompt(parts: ContentPart[], uuid = randomUUID()): void {
    this.#program.send({ type: 'user', uuid, message: { role: 'user', content: toContent(escapeCommands(parts)) } });
  }

  steer(parts: ContentPart[]): void {
    const uuid = randomUUID();
    this.#unechoed.add(uuid);
    this.prompt(parts, uuid);
  }

  interrupt(): void {
    this.#unechoed.clear();
    this.#control({ subtype: 'interrupt' }).catch(() => undefined);
  }

  async #control(request: { subtype: string } & JsonObject): Promise<void> {
    const id = randomUUID();
    const frame = { type: 'control_request', request_id: id, request };
    const { subtype, error } = await this.#program.request(request.subtype, id, frame);
    if (subtype !== 'success') throw new Error(`It refused ${request.subtype}: ${string(error)}`);
  }

  #onFrame(frame: JsonObject): void {
    const { emit } = this.options;
    const blocks = objects(object(frame['message'])['content']);
    switch (frame['type']) {
      case 'control_response':
        return this.#program.resolveRequest(object(frame['response'])['request_id'], object(frame['response']));
      case 'control_request':
        return this.#onControlRequest(frame['request_id'], object(frame['request']));
      case 'system':
        if (frame['subtype'] === 'compact_boundary') emit({ kind: 'compacted' });
        return mcpFailureNotices(frame).forEach(emit);
      case 'stream_event':
        return this.#onStreamEvent(object(frame['event']));
      case 'assistant':
        // An error from the provider is shown as a message too, and comes again with the result.
        return frame['error'] ? undefined : blocks.forEach((block) => this.#onAssistantBlock(block));
      case 'user':
        this.#unechoed.delete(frame['uuid']);
        return blocks.forEach((block) => block['type'] === 'tool_result' && this.#onToolResult(block));
      case 'result':
        if (this.#unechoed.size === 0 || frame['is_error']) emit(endOf(frame));
        return;
      default:
    }
  }

  #onStreamEvent({ type, delta }: JsonObject): void {
    if (type === 'content_block_start') this.#startsMessage = true;
    const { text, thinking } = object(delta);
    if (!text && !thinking) return;
    this.options.emit({
      kind: text ? 'text' : 'reasoning',
      text: string(text ?? thinking),
      startsMessage: this.#startsMessage,
    });
    this.#startsMessage = false;
    this.#streamed = true;
  }

  #onAssistantBlock({ type, id, name, input, text }: JsonObject): void {
    if (type === 'text' && !this.#streamed)
      this.options.emit({ kind: 'text', text: string(text), startsMessage: true });
    this.#streamed = false;
    if (type === 'tool_use' && TOOLS.includes(string(name)))
      this.#unasked.set(string(id), toolUseOf(string(name), object(input)));
  }

  #onToolResult({ tool_use_id, content, is_error }: JsonObject): void {
    const key = string(tool_use_id);
    const use = this.#unasked.get(key);
    this.#unasked.delete(key);
    // Claude Code validates a call's input before it asks, so a failed call that never asked has done nothing.
    if (use && !is_error) this.options.emit({ kind: 'action', action: { key, ...use } });
    this.options.emit({ kind: 'result', key, parts: partsOf(content), isError: is_error === true });
  }

  #onControlRequest(request_id: unknown, { subtype, tool_name, tool_use_id, input }: JsonObject): void {
    const respond = (fields: object) =>
      this.#program.send({ type: 'control_response', response: { request_id, ...fields } });
    if (subtype !== 'can_use_tool') {
      this.options.emit(declined(`request ${JSON.stringify(shorten(string(subtype), 100))}`));
      return respond({ subtype: 'error', error: 'Paddock does not serve this request.' });
    }
    // The answer has no `updatedPermissions`, so Claude Code asks again the next time.
    const answer = (message: string | null): void =>
      respond({
        subtype: 'success',
        response: message === null ? { behavior: 'allow', updatedInput: input } : { behavior: 'deny', message },
      });
    const [key, name] = [string(tool_use_id), string(tool_name)];
    this.#unasked.delete(key);
    if (key && name)
      return this.options.emit({ kind: 'action', action: { key, ...toolUseOf(name, object(input)) }, answer });
    this.options.emit(declined('request for approval, which did not say what it was for'));
    answer('The request was malformed.');
  }
}

export const claudeStreamJson: HarnessProtocol = {
  name: 'claude-stream-json',
  steers: true,
  explainsRefusals: true,
  open: (options) =>
    new ClaudeSession(options, options.thread).open().catch((error: unknown) => {
      if (!options.thread || !THREAD_MISSING.test(messageOf(error))) throw error;
      return new ClaudeSession(options, null).open();
    }),
};
