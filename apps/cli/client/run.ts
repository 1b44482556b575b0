import type { Client, Live } from '#client';
import { textOf, type EventOf, type SessionEvent } from '#protocol';
import { paddockCommand } from '../local.ts';
import { Asker } from './asker.ts';
import { followApprovals } from './follow-approvals.ts';
import type { Json } from './commands/declare.ts';
import { connect, whileLive } from './connect.ts';
import { Mistake } from './mistake.ts';
import { readMessage } from './source.ts';
import { stderr, stdout } from './terminal/screen.ts';
import { Transcript } from './transcript.ts';

const INTERRUPTED = 130;

interface RunOptions extends Json {
  agent?: string;
  model?: string;
  readOnly?: true;
  unattended?: true;
  maxSteps?: number;
  maxCost?: number;
  timeout?: number;
  session?: string;
  verbose?: true;
}

interface Started {
  sessionId: string;
  /** The seq that the task's own message follows. */
  after: number;
  /** Approvals of an earlier turn, which must end before the task's can start. */
  ahead: string[];
}

export async function run(words: string[], options: RunOptions): Promise<void> {
  const client = connect();
  const task = await readMessage(words);
  // Whatever ends the process early, the run has not completed.
  process.exitCode = 1;
  // Heard from before the request, or a Ctrl-C during it would leave a run going that nobody knows of.
  const ctrlC = listenForCtrlC();
  const started = await start(client, task, options);
  const { sessionId: session_id } = started;
  if (options.json) stdout.jsonLine({ type: 'start', session_id });
  else stderr.note(`Session: ${session_id}`);

  const { ended, text } = await whileLive(client, (live) => watchTurn(client, live, started, ctrlC, options));
  const { outcome: status, message, steps, usage, cost_usd } = ended;
  if (options.json) stdout.jsonLine({ type: 'result', session_id, status, text, message, steps, usage, cost_usd });
  else stderr.note(`To go on: ${paddockCommand()} run --session ${session_id} "…"`);
  if (status === 'completed') process.exitCode = 0;
  else if (ctrlC.aborted) process.exitCode = INTERRUPTED;
}

function listenForCtrlC(): AbortSignal {
  const pressed = new AbortController();
  process.on('SIGINT', () => (pressed.signal.aborted ? process.exit(INTERRUPTED) : pressed.abort()));
  return pressed.signal;
}

async function start(client: Client, task: string, options: RunOptions): Promise<Started> {
  const mode = options.readOnly && 'read_only';
  const { session: sessionId } = options;
  if (sessionId === undefined) {
    const { agent, model, unattended, maxSteps, maxCost, timeout } = options;
    const limits = { max_steps: maxSteps, max_cost_usd: maxCost, timeout_seconds: timeout };
    const { session_id } = await client.createRun({ goal: task, agent, model, mode, unattended, ...limits });
    return { sessionId: session_id, after: 0, ahead: [] };
  }
  const { paddock } = await client.getSession(sessionId);
  const { data: accepted } = await client.sendEvents(sessionId, {
    events: [{ type: 'user.message', content: [{ type: 'text', text: task }], paddock: { mode } }],
  });
  if (paddock.turn_id) stderr.note('A turn is under way in this session. The task waits for its end.');
  const { data: pending } = await client.listApprovals({ session_id: sessionId, status: 'pending', limit: 1000 });
  return { sessionId, after: (accepted[0]?.paddock.seq ?? 1) - 1, ahead: pending.map(({ id }) => id).reverse() };
}

/** Picks the task's own turn out of a log that begins with the task's message. */
class OwnTurn {
  text = '';
  private messageId: string | undefined;
  private turnId: string | null | undefined;

  /** Returns the event that ends the turn. */
  see(event: SessionEvent): EventOf<'turn.ended'> | undefined {
    if (event.type === 'user.message') this.messageId ??= event.id;
    if (event.type === 'turn.started' && event.input_ids.some((id) => id === this.messageId)) {
      this.turnId = event.paddock.turn_id;
    }
    if (event.paddock.turn_id !== this.turnId) return undefined;
    if (event.type === 'agent.message') this.text = textOf(event.content);
    return event.type === 'turn.ended' ? event : undefined;
  }
}

async function watchTurn(
  client: Client,
  live: Live,
  { sessionId, after, ahead }: Started,
  ctrlC: AbortSignal,
  { json, verbose }: RunOptions,
): Promise<{ ended: EventOf<'turn.ended'>; text: string }> {
  const transcript = json ? undefined : new Transcript({ verbose, skip: ['user.message', 'approval.requested'] });
  const turn = new OwnTurn();
  let asker: Asker | undefined;
  try {
    const ended = await new Promise<EventOf<'turn.ended'>>((resolve, reject) => {
      const questions = (asker = new Asker(client, reject, () => transcript?.breakOff()));
      const sendInterrupt = (): void =>
        void client.sendEvents(sessionId, { events: [{ type: 'user.interrupt' }] }).catch(reject);
      const interrupt = (): void => {
        void questions.close();
        questions.between(() => stderr.note('Interrupting. Press Ctrl-C again to leave without waiting.'));
        sendInterrupt();
      };
      for (const id of ahead) questions.add(id);
      if (ctrlC.aborted) interrupt();
      else ctrlC.addEventListener('abort', interrupt);

      live.onState(({ status }) => status === 'reconnecting' && transcript?.fallBehind());
      const stop = live.session(sessionId, {
        after,
        onError: reject,
        onDelta: (delta) => questions.isAsking || transcript?.delta(delta),
        onEvent(event) {
          questions.between(() => (transcript ? transcript.event(event) : stdout.jsonLine(event)));
          followApprovals(live, questions, event);
          if (event.type === 'session.deleted') reject(new Mistake('The session was deleted before the run ended.'));
          // A Ctrl-C that came while the task was queued has only stopped the turn ahead of it.
          if (event.type === 'turn.started' && ctrlC.aborted) sendInterrupt();
          const end = turn.see(event);
          if (!end) return;
          stop();
          resolve(end);
        },
      });
    });
    return { ended, text: turn.text };
  } finally {
    await asker?.close();
  }
}
