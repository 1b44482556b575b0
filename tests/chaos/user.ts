import { randomUUID } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { WebSocket } from 'ws';
import { createClient, PaddockError, type Client, type Live, type RequestOptions } from '#client';
import { textOf, type EventOf, type SessionEvent } from '#protocol';
import { sseFrames, TestSession, type Stack, type TestTenant } from '#testing';
import { folderOf } from '../fixtures/faults.fixture.ts';
import type { Dice } from './dice.ts';
import { answerTo, childOf, errand, markOf, ownerOf } from './errands.ts';
import type { Schedule } from './schedule.ts';
import type { Witness } from './verdict.ts';
import type { Watch } from './watch.ts';

/** Shorter than a gateway's longest pause, so that a request can be under way on both gateways at once. */
const PATIENCE_MS = 2000;
const RETRY_MS = 250;

export interface Visit extends Witness {
  /** The marks that its commands have written, read from the disk with no help from Paddock. */
  marks(file: 'began' | 'finished'): string[];
}

interface Surroundings {
  stack: Stack;
  /** The balancer's. */
  url: string;
  schedule: Schedule;
  watch: Watch;
}

const linesOf = (path: string): string[] =>
  existsSync(path) ? readFileSync(path, 'utf8').split('\n').filter(Boolean) : [];

const settles = (event: SessionEvent, text: string): boolean =>
  event.type === 'agent.message'
    ? textOf(event.content).includes(answerTo(text))
    : event.type === 'turn.ended' && event.outcome !== 'completed' && event.outcome !== 'interrupted';

const isPassing = (error: unknown): boolean =>
  error instanceof PaddockError && (error.code === 'connection_failed' || error.status === 503);

/** Whether an interrupt really came first is for the verdict to say. */
function unlessCancelled(error: unknown): void {
  if (!(error instanceof PaddockError && error.details.status === 'cancelled')) throw error;
}

/** Holds one conversation after another, and follows each and its children over a WebSocket and over SSE until the run ends. */
export class User {
  readonly visits: Visit[] = [];
  readonly counts = { repeatedRequests: 0, socketsLost: 0, streamsLost: 0 };
  private readonly client: Client;
  private readonly live: Live;
  private readonly watch: Watch;

  constructor(
    private readonly tenant: TestTenant,
    private readonly around: Surroundings,
  ) {
    this.watch = around.watch;
    this.client = createClient({ url: around.url, apiKey: tenant.http.key ?? '', retries: 0, timeoutMs: PATIENCE_MS });
    this.live = this.client.live({ WebSocket, heartbeatMs: PATIENCE_MS / 2 });
    let wasOpen = false;
    this.live.onState(({ status }) => {
      if (wasOpen && status === 'reconnecting') this.counts.socketsLost++;
      wasOpen = status === 'open';
    });
    this.watch.signal.addEventListener('abort', () => this.live.close());
  }

  /** `diceFor` gives the same dice for the same name. */
  async converse(name: string, turns: number, diceFor: (name: string) => Dice): Promise<void> {
    const { id } = await this.insist((options) => this.client.createSession({}, options));
    const folder = folderOf(this.around.stack, this.tenant, new TestSession(this.tenant.http, id));
    const visit = this.visit(name, id, join(folder, 'workspace'), diceFor);
    for (let turn = 1; turn <= turns; turn++) {
      const dice = diceFor(`${name} turn ${turn}`);
      await this.around.schedule.beginTurn();
      const from = Math.max(visit.socket.length, visit.sse.length);
      const texts = [await this.say(visit, 'queue', dice)];
      if (dice.oneIn(5)) {
        await this.watch.sleep(dice.between(0, 300));
        texts.push(await this.say(visit, dice.pick(['queue', 'steer']), dice));
      }
      if (dice.oneIn(10)) {
        await this.watch.sleep(dice.between(0, 800));
        await this.insist((options) => this.client.sendEvents(id, { events: [{ type: 'user.interrupt' }] }, options));
        // This one has the agent take up what the interrupt left unanswered.
        texts.push(await this.say(visit, 'queue', dice));
      }
      const news = () => [...visit.socket.slice(from), ...visit.sse.slice(from)];
      await this.watch.until(() => texts.every((text) => news().some((event) => settles(event, text))));
    }
  }

  private visit(name: string, id: string, workspace: string, diceFor: (name: string) => Dice): Visit {
    const marks = (file: string) => linesOf(join(workspace, file)).filter((mark) => ownerOf(mark) === name);
    const visit: Visit = { name, id, sent: [], allowed: [], unfinished: [], socket: [], sse: [], marks };
    this.visits.push(visit);

    const calls = new Map<string, string>();
    let heard = 0;
    const hear = (stream: SessionEvent[]) => (event: SessionEvent) => {
      stream.push(event);
      if (event.paddock.seq <= heard) return;
      heard = event.paddock.seq;
      if (event.type === 'agent.tool_use') {
        calls.set(event.id, markOf(event.input));
      } else if (event.type === 'agent.tool_result') {
        const mark = calls.get(event.tool_use_id) ?? '';
        if (!marks('finished').includes(mark)) visit.unfinished.push(mark);
      } else if (event.type === 'tool.waiting' && event.child_session_id) {
        this.visit(childOf(calls.get(event.tool_use_id) ?? ''), event.child_session_id, workspace, diceFor);
      } else if (event.type === 'approval.requested') {
        void this.watch.guard(`An approval in ${name}`, this.decide(visit, event, diceFor(markOf(event.input))));
      }
    };
    this.live.session(id, {
      onEvent: hear(visit.socket),
      onError: ({ message }) => this.watch.fail(`The subscription to ${name}: ${message}`),
    });
    void this.watch.guard(`The SSE stream of ${name}`, this.follow(id, hear(visit.sse)));
    return visit;
  }

  /** Resolves to the text of a message that was acknowledged. */
  private async say(visit: Visit, delivery: 'queue' | 'steer', dice: Dice): Promise<string> {
    for (;;) {
      const text = errand(`${visit.name}m${visit.sent.length + 1}`, dice);
      const sent: Witness['sent'][number] = { text, acknowledgedAs: null };
      visit.sent.push(sent);
      const events = [
        { type: 'user.message' as const, content: [{ type: 'text' as const, text }], paddock: { delivery } },
      ];
      try {
        const [stored] = dice.oneIn(2)
          ? await this.live.send(visit.id, events)
          : (await this.insist((options) => this.client.sendEvents(visit.id, { events }, options))).data;
        sent.acknowledgedAs = stored?.id ?? 'nothing';
        return text;
      } catch (error) {
        // The socket has given up, and the message may or may not be stored. Another takes its place.
        if (!isPassing(error)) throw error;
      }
    }
  }

  private async decide(visit: Visit, question: EventOf<'approval.requested'>, dice: Dice): Promise<void> {
    const { approval_id: id, tool_use_id, input } = question;
    const decision = dice.oneIn(4) ? 'deny' : 'allow';
    await this.watch.sleep(dice.between(50, 400));
    // A command that has run by now did not wait for this answer.
    if (decision === 'allow' && !visit.marks('began').includes(markOf(input))) visit.allowed.push(markOf(input));
    const events = [{ type: 'user.tool_confirmation' as const, tool_use_id, result: decision } as const];
    await this.insist<unknown>(
      dice.pick([
        () => this.live.decide(id, { decision }),
        (options: RequestOptions) => this.client.decideApproval(id, { decision }, options),
        (options: RequestOptions) => this.client.sendEvents(visit.id, { events }, options),
      ]),
    ).catch(unlessCancelled);
  }

  /** As an EventSource does: it trusts `Last-Event-ID`, and weeds out nothing. */
  private async follow(id: string, hear: (event: SessionEvent) => void): Promise<void> {
    const { signal } = this.watch;
    for (let last = '0'; ; this.counts.streamsLost++) {
      const headers = { 'last-event-id': last };
      const response = await this.insist(
        () => this.client.raw.streamEvents(id, { extensions: true }, { headers, signal }),
        false,
      );
      try {
        for await (const frame of sseFrames(response)) {
          last = frame.id ?? last;
          if (frame.event !== 'ping') hear(frame.data as SessionEvent);
        }
      } catch (error) {
        // Anything but a broken connection is a frame that could not be read.
        if (error instanceof SyntaxError) throw error;
      }
      await this.watch.sleep(RETRY_MS);
    }
  }

  /** Repeats a request under one idempotency key. Any refusal but a 503 fails the run. */
  private async insist<Reply>(request: (options: RequestOptions) => Promise<Reply>, counted = true): Promise<Reply> {
    const options = { idempotencyKey: randomUUID(), signal: this.watch.signal };
    for (;;) {
      try {
        return await request(options);
      } catch (error) {
        if (!isPassing(error)) throw error;
        if (counted) this.counts.repeatedRequests++;
        await this.watch.sleep(RETRY_MS);
      }
    }
  }
}
