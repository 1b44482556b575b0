import { addSpend, NO_SPEND, textOf, type Actor, type EventOf, type LogEntry, type SessionEvent } from '#protocol';
import { provided } from './chores.ts';
import { activeMsAt } from './clock.ts';
import { afterTelling, harnessChange } from './harness-state.ts';
import { cutOffNote, summaryMessage, toParts, unsigned, withhold } from './history.ts';
import type { AssistantPart, Message } from './model.ts';
import { privateOf, type Input, type InTurn, type Private, type Remedies, type State, type Turn } from './state.ts';
import { planAndDate, situated } from './situation.ts';
import { afterSnapshot } from './snapshot.ts';
import { changeInCalls, takeBackStart } from './fold-calls.ts';
import { heard, listLiveJobs, newsMessage, seen, started } from './jobs.ts';

const NO_REMEDIES: Remedies = { ceiling: null, overflows: 0, unsigned: false, withheld: 'nothing' };

export const inTurn = (state: State): state is InTurn => state.turn !== null;

/** The state after one more event. Starting and resuming both go through here. */
export function fold(state: State, entry: LogEntry): State {
  return { ...state, ...change(state, entry), seq: entry.event.paddock.seq };
}

function change(state: State, entry: LogEntry): Partial<State> {
  const { event } = entry;
  const { jobs } = state;
  switch (event.type) {
    case 'user.message': {
      const { repositories, ...hidden } = privateOf(entry, event);
      return {
        queued: [...state.queued, inputOf(event, hidden)],
        jobs: { ...jobs, wakes: 0, paused: false },
        ...(repositories && { provisions: { ...state.provisions, repositories } }),
      };
    }
    case 'user.interrupt':
      if (state.turn) return { turn: { ...state.turn, interrupted: true } };
      return {
        budget: 'open',
        jobs: { ...jobs, waking: false },
        queued: state.queued.map((input) => ({ ...input, interrupted: true })),
      };
    case 'session.updated':
      return state.budget === 'reached' && event.budget !== undefined ? { budget: 'changed' } : {};
    case 'turn.started': {
      const ready = situated(state, privateOf(entry, event));
      return {
        ...ready,
        ...takeUp({ ...ready, turn: newTurn(ready, event) }, event.input_ids),
        budget: 'open',
        jobs: { ...jobs, wakes: jobs.wakes + Number(event.trigger === 'jobs') },
      };
    }
    case 'plan.updated':
      return { plan: event.entries };
    case 'job.started':
      return { jobs: started(jobs, event) };
    case 'monitor.event':
      return { jobs: heard(jobs, event) };
    case 'job.ended':
      return { jobs: heard(jobs, event, privateOf(entry, event).lastLines) };
    case 'jobs.delivered':
      return {
        history: [...state.history, newsMessage(jobs.news)],
        jobs: { ...jobs, news: [], waking: false },
        // A job that has ended may have left outputs.
        ...(state.turn && jobs.news.some(({ ending }) => ending) && { turn: { ...state.turn, uncollected: true } }),
      };
    case 'harness.started':
    case 'harness.ended':
      return harnessChange(state, event, privateOf(entry, { type: 'harness.started' }));
    case 'agent.thread_context_compacted':
      return afterSnapshot(state, entry);
    default:
      if (event.type === 'notice' && event.code === 'wakes_paused') return { jobs: { ...jobs, paused: true } };
      return inTurn(state) ? changeInTurn(state, event, entry) : {};
  }
}

function changeInTurn(state: InTurn, event: SessionEvent, entry: LogEntry): Partial<State> {
  const { turn } = state;
  const set = (fields: Partial<Turn>) => ({ turn: { ...turn, ...fields } });
  const say = (part: AssistantPart, fields?: Partial<Turn>) => set({ reply: [...turn.reply, part], ...fields });

  switch (event.type) {
    case 'turn.steered':
      return takeUp(state, event.input_ids);
    case 'turn.model_changed':
      return {
        ...set({
          fallback: event.to,
          failure: null,
          failures: 0,
          invalidReplies: 0,
          cutOffs: 0,
          overthought: 0,
          remedies: NO_REMEDIES,
        }),
        acceptedTokens: null,
      };
    case 'turn.ended': {
      const { readOnly, requesters, limits } = turn;
      const ofRun = limits ? [...state.jobs.live, ...state.jobs.news] : [];
      const jobs = ofRun.reduce((rest, { id }) => seen(rest, id), state.jobs);
      return {
        turn: null,
        last: { readOnly, requesters },
        budget: event.outcome === 'budget_reached' && !limits ? 'reached' : 'open',
        jobs: { ...jobs, waking: jobs.waking && event.outcome !== 'interrupted' },
      };
    }
    case 'session.status_running':
      return set({ runningSince: turn.runningSince ?? Date.parse(event.processed_at), waitingOn: [], retryAt: null });
    case 'session.status_rescheduled':
      return set({ retryAt: Date.parse(event.paddock.retry_at), failure: null });
    case 'session.status_idle':
      return set({
        activeMs: activeMsAt(turn, Date.parse(event.processed_at)),
        runningSince: null,
        waitingOn: event.stop_reason.type === 'requires_action' ? event.stop_reason.event_ids : [],
      });
    case 'span.model_request_start':
      return {
        ...set({ request: { id: event.id, model: event.paddock.model, purpose: event.paddock.purpose } }),
        ...(state.harness.live && { harness: { ...state.harness, busy: true } }),
      };
    case 'span.model_request_end':
      return afterTelling(state, endRequest(state, event, privateOf(entry, event)), privateOf(entry, event));
    case 'agent.thinking':
      return say({ type: 'reasoning', text: event.paddock.text, opaque: privateOf(entry, event).opaque });
    case 'agent.message': {
      const text = textOf(event.content);
      return say({ type: 'text', text, opaque: privateOf(entry, event).opaque }, { lastText: text });
    }
    case 'turn.prepared':
      return provided(state, privateOf(entry, event));
    case 'outputs.collected':
      return set({ uncollected: false });
    case 'notice': {
      const { remedies, putOff } = privateOf(entry, event);
      if (putOff) return { turn: takeBackStart(turn, putOff) };
      const notices = [...new Set([...state.notices, event.code])];
      if (event.code === 'writable_jobs') return set({ warnedOfWriters: true });
      if (event.code === 'harness_failed') return set({ fatal: event.message });
      if (!remedies) return { notices };
      const history = remedies.unsigned && !turn.remedies.unsigned ? unsigned(state.history) : state.history;
      return { ...set({ remedies, failure: null }), notices, history };
    }
    default:
      return changeInCalls(state, entry);
  }
}

function inputOf({ id, content, paddock }: EventOf<'user.message'>, hidden: Private['user.message']): Input {
  const { actor, delivery, mode } = paddock;
  return {
    id,
    parts: hidden.parts ?? toParts(content),
    requesters: hidden.requesters ?? [actor],
    steer: delivery === 'steer',
    readOnly: mode === 'read_only',
    limits: hidden.limits ?? null,
    interrupted: false,
  };
}

function newTurn({ history, last, queued }: State, event: EventOf<'turn.started'>): Turn {
  const first = queued.find(({ id }) => id === event.input_ids[0]);
  const resumed = first ? null : last;
  return {
    id: event.paddock.turn_id ?? event.id,
    readOnly: resumed?.readOnly ?? false,
    limits: first?.limits ?? null,
    requesters: resumed?.requesters ?? [],
    firstMessage: history.length,
    steps: 0,
    spend: NO_SPEND,
    activeMs: 0,
    runningSince: null,
    waitingOn: [],
    retryAt: null,
    progressAt: 0,
    warnedOfWriters: false,
    prepared: false,
    uncollected: false,
    blocks: [],
    permits: [],
    fatal: null,
    interrupted: first?.interrupted ?? false,
    request: null,
    reply: [],
    lastText: null,
    calls: [],
    failure: null,
    failures: 0,
    invalidReplies: 0,
    cutOffs: 0,
    overthought: 0,
    fallback: null,
    remedies: NO_REMEDIES,
    compacted: false,
    finished: null,
    stopDetails: null,
  };
}

function takeUp({ turn, queued, history }: InTurn, ids: string[]): Partial<State> {
  const inputs = queued.filter(({ id }) => ids.includes(id));
  const actors = new Map<string, Actor>(
    [...turn.requesters, ...inputs.flatMap(({ requesters }) => requesters)].map((actor) => [actor.id, actor]),
  );
  const readOnly = turn.readOnly || inputs.some((input) => input.readOnly);
  return {
    queued: queued.filter((input) => !inputs.includes(input)),
    history: [...history, ...inputs.map(({ parts }): Message => ({ role: 'user', parts }))],
    turn: { ...turn, readOnly, requesters: [...actors.values()], finished: null, stopDetails: null },
  };
}

function endRequest(
  state: InTurn,
  event: EventOf<'span.model_request_end'>,
  ending: Private['span.model_request_end'],
): Partial<State> {
  const spend = addSpend(state.turn.spend, { usage: event.model_usage, cost_usd: event.paddock.cost_usd });
  const turn = { ...state.turn, request: null, reply: [], spend, progressAt: Date.parse(event.processed_at) };
  switch (ending.kind) {
    case 'failed': {
      const { failure } = ending;
      const invalidReplies = turn.invalidReplies + Number(failure.cause === 'invalid_reply');
      return { turn: { ...turn, failure, failures: turn.failures + 1, invalidReplies } };
    }
    case 'summarised': {
      const { earlier, own } = ending.requests ?? { earlier: [], own: [] };
      const history = [
        ...earlier,
        ...own,
        summaryMessage(ending.summary + listLiveJobs(state.jobs) + planAndDate(state)),
        ...state.history.slice(ending.keptFrom),
      ];
      const firstMessage = earlier.length + Math.max(0, turn.firstMessage - ending.keptFrom + 1);
      return {
        history,
        accepted: 0,
        acceptedTokens: null,
        turn: { ...turn, firstMessage, failures: 0, invalidReplies: 0, compacted: true },
      };
    }
    case 'replied': {
      const { origin, stop, tokens, stopDetails = null } = ending;
      const onlyThought = stop === 'cut_off' && state.turn.reply.every(({ type }) => type === 'reasoning');
      const history: Message[] = [...withhold(state), { role: 'assistant', parts: state.turn.reply, origin }];
      const calling = turn.calls.length > 0;
      const finished = stop === 'refusal' ? 'refused' : stop === 'end' && !calling ? 'completed' : null;
      return {
        history: stop === 'cut_off' && !calling ? [...history, cutOffNote(onlyThought)] : history,
        accepted: history.length,
        acceptedTokens: tokens,
        turn: {
          ...turn,
          steps: turn.steps + 1,
          failures: 0,
          invalidReplies: 0,
          cutOffs: stop === 'cut_off' ? turn.cutOffs + 1 : 0,
          overthought: turn.overthought + Number(onlyThought),
          remedies: { ...turn.remedies, overflows: 0, unsigned: false, withheld: 'nothing' },
          finished,
          stopDetails,
        },
      };
    }
    default:
      return { turn };
  }
}
