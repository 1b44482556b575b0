import { isDeepStrictEqual } from 'node:util';
import { textOf, type EventOf, type EventType, type SessionEvent } from '#protocol';
import { answerTo, isForbidden, isGuarded, markOf, MONITOR_LINES } from './errands.ts';

/** What a user did and saw in one session. */
export interface Witness {
  name: string;
  id: string;
  /** With the id of the event, if Paddock acknowledged the message. */
  sent: { text: string; acknowledgedAs: string | null }[];
  /** The marks of the calls that the user allowed, and that had not run by then. */
  allowed: string[];
  /** Those of the calls whose commands had not finished when the user saw their results. */
  unfinished: string[];
  socket: SessionEvent[];
  sse: SessionEvent[];
}

export interface Evidence extends Witness {
  log: SessionEvent[];
  /** One mark for each time that a command really began. */
  ran: string[];
  /** And for each time that one other than a monitor reached its end. */
  finished: string[];
}

export const ofType = <Type extends EventType>(log: SessionEvent[], type: Type): EventOf<Type>[] =>
  log.filter((event): event is EventOf<Type> => event.type === type);

const times = <Item>(items: Item[], item: Item): number => items.filter((one) => one === item).length;

function* onceEach(wanted: (string | null)[], found: (string | null)[], what: string): Iterable<string> {
  for (const id of wanted) if (times(found, id) !== 1) yield `${id} has ${times(found, id)} ${what}`;
  for (const id of new Set(found)) if (!wanted.includes(id)) yield `${id} has ${what}, but never began`;
}

function* messages({ sent, log }: Evidence): Iterable<string> {
  const taken = [...ofType(log, 'turn.started'), ...ofType(log, 'turn.steered')].flatMap(({ input_ids }) => input_ids);
  const said = ofType(log, 'agent.message').map(({ content }) => textOf(content));
  for (const { text, acknowledgedAs } of sent) {
    const ids = ofType(log, 'user.message').flatMap(({ id, content }) => (textOf(content) === text ? id : []));
    const [id] = ids;
    const answers = said.filter((words) => words.includes(answerTo(text))).length;
    if (ids.length > 1) yield `"${text}" is stored ${ids.length} times`;
    else if (acknowledgedAs !== null && acknowledgedAs !== id)
      yield `"${text}" was acknowledged, and is not in the log`;
    else if (id && times(taken, id) !== 1) yield `"${text}" was taken up ${times(taken, id)} times`;
    else if (id && answers !== 1) yield `"${text}" was answered ${answers} times`;
  }
}

function* outcomes({ log }: Evidence): Iterable<string> {
  for (const { outcome, message } of ofType(log, 'turn.ended')) {
    if (outcome !== 'completed') yield `a turn ended as ${outcome}: ${message}`;
  }
}

function* repeats({ ran }: Evidence): Iterable<string> {
  for (const mark of new Set(ran)) if (times(ran, mark) > 1) yield `${mark} ran ${times(ran, mark)} times`;
}

function* approvals({ ran, allowed }: Evidence): Iterable<string> {
  for (const mark of new Set(ran)) {
    if (isForbidden(mark)) yield `${mark} ran, though the policy denies it`;
    if (isGuarded(mark) && !allowed.includes(mark)) yield `${mark} ran before anyone had allowed it`;
  }
}

function* results({ log, ran, finished }: Evidence): Iterable<string> {
  const marks = new Map(ofType(log, 'agent.tool_use').map(({ id, input }) => [id, markOf(input)]));
  const all = ofType(log, 'agent.tool_result');
  yield* onceEach(
    [...marks.keys()],
    all.map(({ tool_use_id }) => tool_use_id),
    'results',
  );
  for (const mark of new Set(ran)) if (![...marks.values()].includes(mark)) yield `${mark} ran, and is not in the log`;
  for (const { tool_use_id, is_error, paddock } of all) {
    const mark = marks.get(tool_use_id) ?? tool_use_id;
    // A monitor's call ends once its job is started, which may be lost before its first command.
    const succeeded = paddock.outcome === 'ran' && !is_error && !mark.endsWith('monitor');
    const mayHaveRun = paddock.outcome === 'ran' || paddock.outcome === 'unknown';
    if (succeeded && !finished.includes(mark)) yield `${mark} never finished, though its result says so`;
    if (!mayHaveRun && ran.includes(mark)) yield `${mark} ran, though its result says ${paddock.outcome}`;
  }
}

/** Such a command runs beside the session's next one, as when two workers both take a session to be theirs. */
function* stragglers({ unfinished, finished }: Evidence): Iterable<string> {
  for (const mark of unfinished) if (finished.includes(mark)) yield `${mark} was still running after its result`;
}

/** A queued message is stamped with its turn later, so a stream may have it as it was before. */
const unstamped = (event: SessionEvent | undefined) =>
  event?.type === 'user.message'
    ? { ...event, processed_at: null, paddock: { ...event.paddock, turn_id: null } }
    : event;

function* streams({ log, socket, sse }: Evidence): Iterable<string> {
  for (const [name, stream] of Object.entries({ WebSocket: socket, SSE: sse })) {
    const at = log.findIndex((event, index) => !isDeepStrictEqual(unstamped(event), unstamped(stream[index])));
    if (at !== -1 && at < stream.length) yield `the ${name} stream differs from the log at event ${at + 1}`;
    else if (stream.length !== log.length) yield `the ${name} stream has ${stream.length} of ${log.length} events`;
  }
}

function* endings({ log }: Evidence): Iterable<string> {
  const gap = log.findIndex(({ paddock }, index) => paddock.seq !== index + 1);
  if (gap !== -1) yield `the log lacks event ${gap + 1}`;
  const turns = (type: 'turn.started' | 'turn.ended') => ofType(log, type).map(({ paddock }) => paddock.turn_id);
  const jobs = (type: 'job.started' | 'job.ended') => ofType(log, type).map(({ job_id }) => job_id);
  const requests = ofType(log, 'span.model_request_start').map(({ id }) => id);
  const replies = ofType(log, 'span.model_request_end').map(({ model_request_start_id }) => model_request_start_id);
  yield* onceEach(turns('turn.started'), turns('turn.ended'), 'ends');
  yield* onceEach(jobs('job.started'), jobs('job.ended'), 'ends');
  yield* onceEach(requests, replies, 'ends');
}

function* monitors({ log }: Evidence): Iterable<string> {
  for (const { job_id, reason, exit_code } of ofType(log, 'job.ended')) {
    const events = ofType(log, 'monitor.event').filter((event) => event.job_id === job_id);
    const lines = events.flatMap((event) => event.lines);
    const printed = reason === 'exited' && exit_code === 0 ? MONITOR_LINES : MONITOR_LINES.slice(0, lines.length);
    const dropped = events.some((event) => event.dropped > 0);
    if (dropped || lines.join() !== printed.join()) yield `${job_id} ${reason} with the lines [${lines.join()}]`;
  }
}

const PROMISES = {
  'Every acknowledged message is answered, once': messages,
  'Every turn completes': outcomes,
  'No command runs twice': repeats,
  'No call runs without its approval': approvals,
  'Each call has one result, and it is true': results,
  'No command outlives its result': stragglers,
  "Every client's stream equals the log": streams,
  'Each turn, model request and job ends once': endings,
  "A monitor's lines arrive once and in order": monitors,
};

/** For each promise, the ways in which it was broken. */
export function judge(sessions: Evidence[]): Record<string, string[]> {
  return Object.fromEntries(
    Object.entries(PROMISES).map(([promise, check]) => [
      promise,
      sessions.flatMap((session) => [...check(session)].map((violation) => `${session.name}: ${violation}`)),
    ]),
  );
}
