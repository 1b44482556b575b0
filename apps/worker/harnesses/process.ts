import { randomBytes } from 'node:crypto';
import type { HarnessConfig } from '#agent';
import {
  AgentProgram,
  launcherOf,
  threadLost,
  TOKEN_VARIABLE,
  withNode,
  type Conversation,
  type ProgramLaunch,
  type ConversationOptions,
  type ProgramEvent,
} from '#harnesses';
import { sendModelError } from '#models';
import { newId, type HarnessEnd, type RunnerHarness } from '#protocol';
import { PROXY_ADDRESS, type Sandbox } from '#sandbox';
import type { Settings } from '#settings';
import { PendingCalls } from './pending-calls.ts';
import { EventQueue, words, type HarnessEvent } from './event-queue.ts';

const MAX_EVENTS = 100_000;
const NO_TURN = 'No turn is running, so nothing can be done now.';

export interface ProcessOptions {
  installed: RunnerHarness;
  config: HarnessConfig;
  model: ConversationOptions['model'];
  sandbox: Sandbox;
  /** Placeholders for the session's secrets. */
  variables: Record<string, string>;
  settings: Settings;
  /** Called once, when its processes are gone. */
  onEnd(end: HarnessEnd): Promise<void>;
}

/** One session's agent program on this worker, from its start until it is closed. */
export class HarnessProcess {
  readonly id = newId('harness');
  /** Anything in the sandbox can read this, so it grants only what the session may do anyway. */
  readonly token = `paddock_${randomBytes(24).toString('hex')}`;
  readonly launcher: ReturnType<typeof launcherOf>;
  readonly queue = new EventQueue();
  readonly calls = new PendingCalls(this.queue);
  conversation: Conversation | undefined;
  /** True from a prompt until the loop has taken up the end of the reply. */
  busy = false;
  prompted = false;
  /** True until the process has connected to Paddock's MCP server, or a notice has said that it did not. */
  toolsUnseen = true;
  /** What the model must learn but the harness cannot pass on. These are added to the next model request. */
  readonly notesForModel: string[] = [];
  /** Set from the moment that it begins to close. It settles when the end is in the log. */
  closing: Promise<void> | undefined;
  readonly #programs = new Set<AgentProgram>();
  #turnBytes = 0;
  /** Set once it has been interrupted, after which its exit is no crash. */
  #leaving: HarnessEnd | undefined;

  constructor(readonly options: ProcessOptions) {
    this.launcher = launcherOf(options.installed);
  }

  async open(): Promise<void> {
    const { config, model } = this.options;
    const conversation = await this.launcher.protocol.open({
      start: (launch, onFrame) => this.#start(launch, onFrame),
      emit: (event) => this.#onEvent(event),
      thread: config.thread,
      instructions: config.instructions,
      untrusted: config.untrusted,
      model,
      url: `http://${PROXY_ADDRESS}`,
      token: this.token,
    });
    this.conversation = conversation;
    if (config.thread && conversation.thread !== config.thread) this.#onEvent(threadLost);
  }

  beginTurn(): void {
    if (!this.busy) this.#turnBytes = 0;
    this.busy = true;
    this.prompted = true;
  }

  /** Requests that are still queued are refused. */
  endTurn(): void {
    this.busy = false;
    for (const event of this.queue.events.splice(0)) this.post(event);
    this.calls.forget();
    this.notesForModel.length = 0;
  }

  post(event: HarnessEvent): void {
    if (this.busy || event.kind === 'notice') this.queue.put(event);
    else if (event.kind === 'model_request') sendModelError(event.response, 400, NO_TURN);
    else if (event.kind === 'tool_request' && event.by === 'program') event.answer?.(NO_TURN);
    else if (event.kind === 'tool_request') event.answer({ parts: words(NO_TURN), isError: true });
    if (this.queue.events.length > MAX_EVENTS)
      void this.close({ reason: 'crashed', message: 'It said far more than could be taken up.' });
  }

  /** Gives it a while to end its turn and save its thread. It is closed either way, since a program may leave its command running. */
  async interrupt(end: HarnessEnd): Promise<void> {
    const deadline = performance.now() + this.options.settings.PADDOCK_HARNESS_INTERRUPT_SECONDS * 1000;
    const working = (): boolean => this.busy && !this.closing && !this.queue.has('end', 'failed');
    this.#leaving = end;
    if (working()) this.conversation?.interrupt();
    this.calls.refuseAll(end.message);
    while (working() && performance.now() < deadline) await this.queue.changed(deadline - performance.now());
    await this.close(end);
  }

  close(end: HarnessEnd): Promise<void> {
    this.closing ??= (async () => {
      const programs = [...this.#programs];
      for (const program of programs) program.kill();
      await Promise.all(programs.map(({ ended }) => ended));
      this.endTurn();
      await this.options.onEnd(end);
    })();
    this.queue.wake();
    return this.closing;
  }

  #start(launch: ProgramLaunch, onFrame: (frame: unknown) => void): AgentProgram {
    const { config, sandbox, variables, settings } = this.options;
    const maxBytes = settings.PADDOCK_MAX_HARNESS_TURN_BYTES;
    const placement = {
      sandbox,
      command: withNode(this.launcher.command),
      env: { ...variables, [TOKEN_VARIABLE]: this.token },
      readOnly: config.readOnly,
      maxFrameBytes: settings.PADDOCK_MAX_HARNESS_FRAME_BYTES,
      onBytes: (count: number) =>
        (this.#turnBytes += count) > maxBytes
          ? `It wrote over ${maxBytes} bytes in one turn (PADDOCK_MAX_HARNESS_TURN_BYTES).`
          : undefined,
    };
    const program = new AgentProgram(placement, launch, onFrame);
    if (this.closing) program.kill();
    this.#programs.add(program);
    void program.ended.then(({ message, lost }) => {
      this.#programs.delete(program);
      // If it ends while starting, the protocol's `open` sees that and may try again.
      if (lost || (this.conversation && !launch.oneShot))
        return this.close(this.#leaving ?? { reason: lost ? 'lost' : 'crashed', message });
      return undefined;
    });
    return program;
  }

  #onEvent(event: ProgramEvent): void {
    if (event.kind === 'output' || event.kind === 'result') return this.calls.onEvent(event);
    if (event.kind !== 'action') return this.post(event);
    const { action, answer } = event;
    if (this.busy) this.calls.expect(action.key);
    this.post({ kind: 'tool_request', by: 'program', name: action.tool, input: action.input, key: action.key, answer });
  }
}
