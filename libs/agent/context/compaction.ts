// Making room in a conversation by replacing its older part with a summary.
import { elide } from '#protocol';
import type { Compaction } from '../contracts/step.ts';
import { fairShare, isFromPerson, text } from '../messages/content.ts';
import type { AssistantPart, ContentPart, Message, ModelRequest } from '../messages/model.ts';
import { historyTokens, messageTokens, shortened, tokensOf } from '../messages/tokens.ts';
import type { KeptRequests } from '../state/private.ts';
import type { TurnState } from '../state/state.ts';
import { SUMMARY_PROMPT } from './prompt.ts';

/**
 * Shares of the room for history. The kept requests and the tail together take no more than `kept`, so with the summary
 * they always leave room to go on.
 */
const SHARE = { summary: 0.15, kept: 0.75, ownRequests: 0.5, earlierRequests: 0.05, tail: 0.25 };
const MAX_SUMMARY_TOKENS = 16_000;
const WORDS_PER_TOKEN = 0.5;

/**
 * Returns null if nothing can be summarised.
 * @param room The tokens that the history may take, by our estimate.
 */
export function planCompaction(
  history: readonly Message[],
  { firstMessage, invalidReplies }: Pick<TurnState, 'firstMessage' | 'invalidReplies'>,
  room: number,
): { compaction: Compaction; request: Pick<ModelRequest, 'system' | 'messages' | 'tools'> } | null {
  const requestsBefore = (index: number) => keptRequests(history.slice(0, index), firstMessage, room);
  const keptFrom = startOfTail(history, room, (index) => {
    const { earlier, own } = requestsBefore(index);
    return historyTokens([...earlier, ...own]);
  });
  if (keptFrom === 0) return null;

  const old = transcript(history.slice(0, keptFrom));
  const charsFor = (tokens: number): number => Math.floor((tokens * old.length) / tokensOf(old));
  const summaryTokens = Math.min(room * SHARE.summary, MAX_SUMMARY_TOKENS);
  const maxChars = charsFor(summaryTokens);
  // After a summary that ran into the output limit, the next is to be shorter.
  const words = Math.ceil((summaryTokens * WORDS_PER_TOKEN) / (invalidReplies > 0 ? 2 : 1));
  const asked = `<transcript>\n${elide(old, charsFor(room))}\n</transcript>\n\nSummarise this transcript in at most ${words} words.`;
  return {
    compaction: { keptFrom, requests: requestsBefore(keptFrom), fallback: elide(old, maxChars), maxChars },
    request: { system: SUMMARY_PROMPT, messages: [{ role: 'user', parts: [text(asked)] }], tools: [] },
  };
}

/** A summary may omit a constraint. So people's messages of this turn are kept, with as many recent earlier ones as fit. */
function keptRequests(old: readonly Message[], firstMessage: number, room: number): KeptRequests {
  const earlier: Message[] = [];
  let left = room * SHARE.earlierRequests;
  for (const message of old.slice(0, firstMessage).filter(isFromPerson).reverse()) {
    left -= messageTokens(message);
    if (left < 0) break;
    earlier.unshift(message);
  }
  return { earlier, own: fitted(old.slice(firstMessage).filter(isFromPerson), room * SHARE.ownRequests) };
}

/** If the messages take more than `limit` together, the longest are shortened first. */
function fitted(messages: Message[], limit: number): Message[] {
  const share = fairShare(messages.map(messageTokens), limit);
  return messages.map((message) => shortened(message, share));
}

/** The index from which messages are kept as they are. It never falls between a call and its result. */
function startOfTail(history: readonly Message[], room: number, keptBefore: (index: number) => number): number {
  let start = history.length;
  let tokens = 0;
  for (const [index, message] of [...history.entries()].reverse()) {
    tokens += messageTokens(message);
    if (message.role === 'tool') continue;
    const isLastExchange = start === history.length;
    if ((!isLastExchange && tokens > room * SHARE.tail) || tokens + keptBefore(index) > room * SHARE.kept) break;
    start = index;
  }
  return start;
}

function transcript(history: readonly Message[]): string {
  const words = (part: ContentPart | AssistantPart): string | [] => {
    if (part.type === 'reasoning') return [];
    if (part.type === 'call') return `(calls ${part.name} ${JSON.stringify(part.input)})`;
    return part.type === 'image' ? '(an image)' : part.text;
  };
  const lines = history.flatMap((message) =>
    message.role === 'tool'
      ? message.results.map(
          ({ name, parts, isError }) =>
            `[${isError ? 'error from' : 'result of'} ${name}]\n${parts.flatMap(words).join('\n')}`,
        )
      : `[${speakerOf(message)}]\n${message.parts.flatMap(words).join('\n')}`,
  );
  return lines.join('\n\n').replaceAll('</transcript', '<\\/transcript');
}

function speakerOf(message: Message): string {
  if (message.role !== 'user' || isFromPerson(message)) return message.role;
  return message.machine ? 'untrusted machine output' : 'note from Paddock';
}
