import { setTimeout as sleep } from 'node:timers/promises';
import {
  client,
  PROTOCOL_VERSION,
  RequestError,
  type AnyMessage,
  type ClientContext,
  type ContentBlock,
  type NewSessionResponse,
  type RequestPermissionRequest,
  type RequestPermissionResponse,
  type SessionUpdate,
  type StopReason,
  type ToolCallUpdate,
} from '@agentclientprotocol/sdk';
import type { ContentPart } from '#agent';
import { messageOf } from '#protocol';
import { WORKSPACE } from '#sandbox';
import { object, string } from '../base/json.ts';
import type { ProgramLaunch, AgentProgram } from '../base/program.ts';
import {
  declined,
  escapeCommands,
  MCP_SERVER,
  type Conversation,
  type ConversationOptions,
  type ProgramEvent,
} from '../base/protocol.ts';
import { isPaddockTool, resultOf, toolUseOf } from './calls.ts';

/** An agent may answer `session/load` before it has replayed the history, and nothing marks the replay's end. */
const QUIET_MS = 250;

function endOf(stop: StopReason): ProgramEvent {
  if (stop === 'max_tokens' || stop === 'max_turn_requests')
    return { kind: 'failed', message: `It stopped at a limit of its own (${stop}).` };
  return { kind: 'end', stop: stop === 'refusal' ? stop : 'end' };
}

/** Agents keep the cause of an "Internal error" in its data. */
function causeOf(error: unknown): string {
  const { details, message = details } = object(error instanceof RequestError ? error.data : undefined);
  return [messageOf(error), string(message)].filter(Boolean).join(': ');
}

export class AcpSession implements Conversation {
  thread: string | null = null;
  takesImages = false;
  readonly #program: AgentProgram;
  readonly #agent: ClientContext;
  /** ACP has no place for instructions, so they are put before the first prompt of each process. */
  #instructions: string | null;
  #prompted = false;
  #updates = 0;
  readonly #calls = new Map<string, ToolCallUpdate & { asked?: boolean }>();

  constructor(
    private readonly options: ConversationOptions,
    launch: ProgramLaunch,
  ) {
    this.#instructions = options.instructions;
    let frames!: ReadableStreamDefaultController<AnyMessage>;
    const readable = new ReadableStream<AnyMessage>({ start: (controller) => void (frames = controller) });
    // The SDK checks each frame, and answers a request that it does not know or cannot read with an error.
    this.#program = options.start(launch, (frame) => frames.enqueue(frame as AnyMessage));
    const writable = new WritableStream<AnyMessage>({ write: (frame) => this.#program.send(frame) });
    const connection = client({ name: 'paddock' })
      .onNotification('session/update', ({ params }) => this.#onUpdate(params.update))
      .onRequest('session/request_permission', ({ params }) => this.#onPermissionRequest(params))
      .connect({ readable, writable });
    this.#agent = connection.agent;
  }

  async open(): Promise<this> {
    const { thread: sessionId, url, token } = this.options;
    const { agentCapabilities: can } = await this.#program.awaitReply(
      'initialize',
      this.#agent.request('initialize', { protocolVersion: PROTOCOL_VERSION, clientCapabilities: {} }),
    );
    this.takesImages = can?.promptCapabilities?.image ?? false;
    const headers = [{ name: 'Authorization', value: `Bearer ${token}` }];
    const mcpServers = can?.mcpCapabilities?.http
      ? [{ type: 'http' as const, name: MCP_SERVER, url: `${url}/mcp`, headers }]
      : [];
    const setup = { cwd: WORKSPACE, mcpServers };
    if (sessionId && can?.loadSession) {
      const loading = this.#agent.request('session/load', { sessionId, ...setup }).then(
        () => this.#waitForReplay(),
        () => false,
      );
      if (await this.#program.awaitReply('session/load', loading)) this.thread = sessionId;
    }
    const starting = () =>
      this.#agent
        .request<NewSessionResponse>('session/new', setup)
        .catch((error: unknown) => Promise.reject(new Error(causeOf(error))));
    this.thread ??= (await this.#program.awaitReply('session/new', starting())).sessionId;
    return this;
  }

  prompt(parts: ContentPart[]): void {
    const lead: ContentPart[] = this.#instructions
      ? [{ type: 'text', text: `<instructions>\n${this.#instructions}\n</instructions>\n\n` }]
      : [];
    const prompt = [...lead, ...escapeCommands(parts)].map((part): ContentBlock =>
      part.type === 'text'
        ? { type: 'text', text: part.text }
        : { type: 'image', mimeType: part.mediaType, data: part.data },
    );
    this.#instructions = null;
    this.#prompted = true;
    this.#agent
      .request('session/prompt', { sessionId: this.thread ?? '', prompt })
      .then(
        ({ stopReason }) => endOf(stopReason),
        (error: unknown): ProgramEvent => ({ kind: 'failed', message: causeOf(error) }),
      )
      // The SDK delivers a response before the updates that preceded it, so let those go first.
      .then(
        (end) => setImmediate(() => this.options.emit(end)),
        () => undefined,
      );
  }

  interrupt(): void {
    this.#agent.notify('session/cancel', { sessionId: this.thread ?? '' }).catch(() => undefined);
  }

  async #waitForReplay(): Promise<true> {
    for (let seen = -1; seen !== this.#updates;) {
      seen = this.#updates;
      await sleep(QUIET_MS);
    }
    return true;
  }

  #onUpdate(update: SessionUpdate): void {
    const { emit } = this.options;
    this.#updates++;
    if (!this.#prompted) return;
    if (update.sessionUpdate === 'agent_message_chunk' || update.sessionUpdate === 'agent_thought_chunk') {
      const kind = update.sessionUpdate === 'agent_message_chunk' ? 'text' : 'reasoning';
      if (update.content.type === 'text') emit({ kind, text: update.content.text });
    } else if (update.sessionUpdate === 'plan') {
      emit({ kind: 'plan', entries: update.entries.map(({ content, status }) => ({ text: content, status })) });
    } else if (update.sessionUpdate === 'tool_call' || update.sessionUpdate === 'tool_call_update') {
      this.#onToolCall(update);
    }
  }

  #mergedWithKnown(update: ToolCallUpdate): ToolCallUpdate & { asked?: boolean } {
    const given = Object.entries(update).filter(([, value]) => value !== null && value !== undefined);
    return { toolCallId: update.toolCallId, ...this.#calls.get(update.toolCallId), ...Object.fromEntries(given) };
  }

  #onToolCall(update: ToolCallUpdate): void {
    const key = update.toolCallId;
    const before = this.#calls.get(key);
    const call = this.#mergedWithKnown(update);
    if (call.status !== 'completed' && call.status !== 'failed') return void this.#calls.set(key, call);
    this.#calls.delete(key);
    if (isPaddockTool(call)) return;
    if (!call.asked) this.options.emit({ kind: 'action', action: { key, ...toolUseOf(before ?? call) } });
    this.options.emit({ kind: 'result', key, parts: resultOf(update), isError: call.status === 'failed' });
  }

  #onPermissionRequest({ toolCall, options: choices }: RequestPermissionRequest): Promise<RequestPermissionResponse> {
    const call = { ...this.#mergedWithKnown(toolCall), asked: true };
    this.#calls.set(call.toolCallId, call);
    // Choose by kind, since an option's id may be anything. Never choose "always": the tenant could not see that grant.
    const choice = (wanted: 'allow_once' | 'reject_once'): RequestPermissionResponse => {
      const optionId = choices.find(({ kind }) => kind === wanted)?.optionId;
      return { outcome: optionId === undefined ? { outcome: 'cancelled' } : { outcome: 'selected', optionId } };
    };
    return new Promise((resolve) => {
      const answer = (refusal: string | null): void => resolve(choice(refusal === null ? 'allow_once' : 'reject_once'));
      if (!choices.some(({ kind }) => kind === 'allow_once')) {
        this.options.emit(declined('request for approval, which could not be allowed just once'));
        answer('');
      } else if (isPaddockTool(call)) answer(null);
      else this.options.emit({ kind: 'action', action: { key: call.toolCallId, ...toolUseOf(call) }, answer });
    });
  }
}
