import { randomBytes } from 'node:crypto';
import type { Brief } from '#agent';
import {
  HARNESS_PATH,
  AgentProgram,
  threadLost,
  TOKEN_VARIABLE,
  type Conversation,
  type ProbedHarness,
  type ProgramLaunch,
  type ConversationOptions,
  type ProgramEvent,
} from '#harnesses';
import { sendModelError } from '#models';
import { newId, type HarnessEnd } from '#protocol';
import { PROXY_ADDRESS, type Sandbox } from '#sandbox';
import type { Settings } from '#settings';
import { GuestCalls } from './guest-calls.ts';
import { Mailbox, words, type Letter } from './mailbox.ts';

const MAX_LETTERS = 100_000;
const NO_TURN = 'No turn is running, so nothing can be done now.';

export interface Lodging {
  installed: ProbedHarness;
  brief: Brief;
  model: ConversationOptions['model'];
  sandbox: Sandbox;
  /** Placeholders for the session's secrets. */
  variables: Record<string, string>;
  settings: Settings;
  /** Called once, when its processes are gone. */
  onEnd(end: HarnessEnd): Promise<void>;
}

/** One session's agent program on this worker, from its start until it is closed. */
export class Guest {
  readonly id = newId('harness');
  /** Anything in the sandbox can read it, so it opens only what the session may do anyway. */
  readonly token = `paddock_${randomBytes(24).toString('hex')}`;
  readonly mailbox = new Mailbox();
  readonly calls = new GuestCalls(this.mailbox);
  conversation: Conversation | undefined;
  /** From a prompt until the loop has taken up its end. */
  busy = false;
  prompted = false;
  /** Until it has asked for the list of Paddock's tools, or the log says that it has not. */
  toolsUnseen = true;
  /** For the model, when the program has no way to tell it. They are added to its next request. */
  readonly asides: string[] = [];
  /** Set from the moment that it begins to close. It settles when the end is in the log. */
  closing: Promise<void> | undefined;
  readonly #programs = new Set<AgentProgram>();
  #turnBytes = 0;
  /** Set once it has been interrupted, after which its exit is no crash. */
  #leaving: HarnessEnd | undefined;

  constructor(readonly lodging: Lodging) {}

  async open(): Promise<void> {
    const { installed, brief, model } = this.lodging;
    const conversation = await installed.protocol.open({
      start: (launch, onFrame) => this.#start(launch, onFrame),
      emit: (report) => this.#hear(report),
      thread: brief.thread,
      instructions: brief.instructions,
      untrusted: brief.untrusted,
      model,
      url: `http://${PROXY_ADDRESS}`,
      token: this.token,
    });
    this.conversation = conversation;
    if (brief.thread && conversation.thread !== brief.thread) this.#hear(threadLost);
  }

  beginTurn(): void {
    if (!this.busy) this.#turnBytes = 0;
    this.busy = true;
    this.prompted = true;
  }

  /** What it asked for after its end, it will not get. */
  endTurn(): void {
    this.busy = false;
    for (const letter of this.mailbox.letters.splice(0)) this.post(letter);
    this.calls.forget();
    this.asides.length = 0;
  }

  post(letter: Letter): void {
    if (this.busy || letter.kind === 'notice') this.mailbox.put(letter);
    else if (letter.kind === 'held') sendModelError(letter.response, 400, NO_TURN);
    else if (letter.kind === 'wish' && letter.by === 'program') letter.answer?.(NO_TURN);
    else if (letter.kind === 'wish') letter.answer({ parts: words(NO_TURN), isError: true });
    if (this.mailbox.letters.length > MAX_LETTERS)
      void this.close({ reason: 'crashed', message: 'It said far more than could be taken up.' });
  }

  /** Gives it a while to end its turn and save its thread. It is closed either way, since a program may leave its command running. */
  async interrupt(end: HarnessEnd): Promise<void> {
    const deadline = performance.now() + this.lodging.settings.PADDOCK_HARNESS_INTERRUPT_SECONDS * 1000;
    const working = (): boolean => this.busy && !this.closing && !this.mailbox.has('end', 'failed');
    this.#leaving = end;
    if (working()) this.conversation?.interrupt();
    this.calls.refuseAll(end.message);
    while (working() && performance.now() < deadline) await this.mailbox.changed(deadline - performance.now());
    await this.close(end);
  }

  close(end: HarnessEnd): Promise<void> {
    this.closing ??= (async () => {
      const programs = [...this.#programs];
      for (const program of programs) program.kill();
      await Promise.all(programs.map(({ ended }) => ended));
      this.endTurn();
      await this.lodging.onEnd(end);
    })();
    this.mailbox.ring();
    return this.closing;
  }

  #start(launch: ProgramLaunch, onFrame: (frame: unknown) => void): AgentProgram {
    const { installed, brief, sandbox, variables, settings } = this.lodging;
    const most = settings.PADDOCK_MAX_HARNESS_TURN_BYTES;
    const placing = {
      sandbox,
      command: installed.command,
      env: { ...variables, PATH: HARNESS_PATH, [TOKEN_VARIABLE]: this.token },
      readOnly: brief.readOnly,
      maxFrameBytes: settings.PADDOCK_MAX_HARNESS_FRAME_BYTES,
      onBytes: (count: number) =>
        (this.#turnBytes += count) > most
          ? `It wrote over ${most} bytes in one turn (PADDOCK_MAX_HARNESS_TURN_BYTES).`
          : undefined,
    };
    const program = new AgentProgram(placing, launch, onFrame);
    if (this.closing) program.kill();
    this.#programs.add(program);
    void program.ended.then(({ message, lost }) => {
      this.#programs.delete(program);
      // Whoever is opening it hears of its end, and may try again.
      if (lost || (this.conversation && !launch.oneShot))
        return this.close(this.#leaving ?? { reason: lost ? 'lost' : 'crashed', message });
      return undefined;
    });
    return program;
  }

  #hear(report: ProgramEvent): void {
    if (report.kind === 'output' || report.kind === 'result') return this.calls.hear(report);
    if (report.kind !== 'action') return this.post(report);
    const { action, answer } = report;
    if (this.busy) this.calls.expect(action.key);
    this.post({ kind: 'wish', by: 'program', name: action.tool, input: action.input, key: action.key, answer });
  }
}
