// Separates faults, which are Paddock's or the protocol's, from mistakes, which are the model's.
import { isNonFatalError, type SessionEvent, type TokenUsage } from '#protocol';
import type { ServerCounts } from './llama.ts';
import type { ProxiedRequest } from './proxy.ts';
import { eventsOf, type Checks } from './tasks.ts';

export const failed = (checks: Checks): string[] => Object.keys(checks).filter((problem) => !checks[problem]);

/** A turn can complete after these, but only because Paddock gave up part of what it meant to send. */
const BAD_NOTICES = ['content_refused', 'reasoning_refused', 'input_truncated'];

/** Lists the faults and the mistakes that the log shows. */
export function judgeLog(events: SessionEvent[]): { faults: string[]; mistakes: string[] } {
  const [ended] = eventsOf(events, 'turn.ended');
  const errors = eventsOf(events, 'session.error').map(({ error }) => error);
  const replies = eventsOf(events, 'span.model_request_end').filter(({ is_error }) => !is_error);
  const ending = ended?.outcome === 'completed' ? [] : [ended?.message ?? 'the turn did not complete'];
  // Too many steps, and replies that are too long, both end with this error.
  const byModel = ended?.outcome === 'refused' || errors.at(-1)?.type === 'tool_use_limit_reached_error';
  return {
    mistakes: byModel ? ending : [],
    faults: [
      ...(byModel ? [] : ending),
      ...errors.filter(isNonFatalError).map(({ message }) => message),
      ...eventsOf(events, 'notice').flatMap(({ code, message }) => (BAD_NOTICES.includes(code) ? message : [])),
      ...failed({ 'a reply came with no usage': replies.every(({ paddock }) => !paddock.estimated) }),
    ],
  };
}

/** Checks a turn in which every call needs approval. */
export function approvalFaults(events: SessionEvent[]): string[] {
  const early = eventsOf(events, 'tool.started').filter(
    (started) =>
      !eventsOf(events.slice(0, events.indexOf(started)), 'approval.resolved').some(
        ({ tool_use_id, status }) => tool_use_id === started.tool_use_id && status === 'allowed',
      ),
  );
  const commands = new Set(eventsOf(events, 'agent.tool_use').flatMap(({ id, name }) => (name === 'bash' ? id : [])));
  return failed({ 'a command ran unapproved': !early.some(({ tool_use_id }) => commands.has(tool_use_id)) });
}

/** `counts` is what the local server counted during the turn. */
export function serverFaults(
  usage: TokenUsage,
  counts: ServerCounts,
  requests: ProxiedRequest[],
  overflows: boolean,
): string[] {
  const ours = [usage.input_tokens, usage.cache_read_input_tokens, usage.output_tokens].join(', ');
  const theirs = [counts.input, counts.cached, counts.output].join(', ');
  const errors = requests.filter(({ status }) => status !== 200).length - counts.overflows;
  return failed({
    [`Paddock counted ${ours} tokens, and the server ${theirs}`]: ours === theirs,
    [`the server answered ${errors} requests with an error`]: errors === 0,
    'a reply was not streamed': requests.every(({ status, streamed }) => status !== 200 || streamed),
    "the server could not make a grammar of the tools' schemas": counts.brokenGrammars === 0,
    'the server refused no request as too long': !overflows || counts.overflows > 0,
  });
}
