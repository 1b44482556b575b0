export interface ScriptedUsage {
  input: number;
  cacheRead: number;
  cacheWrite: number;
  output: number;
}

/** `raw` replaces `reason` with a provider's own name for it. */
export interface ScriptedStop {
  reason: 'end' | 'length' | 'refusal';
  raw?: string;
  details?: { category: string; explanation?: string };
}

export interface Hold {
  kind: 'hold';
  /** Settles once everything before the hold has been sent. */
  reached: Promise<void>;
  release(): void;
  reach(): Promise<void>;
}

export interface HttpError {
  kind: 'http_error';
  status: number;
  message: string;
  /** The provider's own code, for errors that the status alone does not identify. */
  code?: string;
  headers?: Record<string, string>;
  /** Sent in place of the provider's error shape. */
  body?: string;
}

export type ScriptedPiece =
  | { kind: 'text'; text: string }
  | { kind: 'reasoning'; text: string; finished: boolean }
  | { kind: 'call'; name: string; json: string; finished: boolean }
  | { kind: 'usage'; usage: ScriptedUsage | null }
  | { kind: 'stop'; stop: ScriptedStop }
  | { kind: 'events'; events: object[] }
  | { kind: 'stream_error'; message: string }
  | { kind: 'silence' | 'close' | 'cut' }
  | HttpError
  | Hold;

/** One piece, or an array of them that is sent as one reply: `[thinks('…'), says('…'), bash('ls')]`. */
export type Reply = ScriptedPiece | readonly Reply[];

export function piecesOf(reply: Reply): ScriptedPiece[] {
  return 'kind' in reply ? [reply] : reply.flatMap(piecesOf);
}

const firstHalf = (input: object): string => {
  const json = JSON.stringify(input);
  return json.slice(0, Math.ceil(json.length / 2)).toWellFormed();
};

export const says = (text: string): Reply => ({ kind: 'text', text });

/** Reasoning, signed or encrypted as the format does it. */
export const thinks = (text: string): Reply => ({ kind: 'reasoning', text, finished: true });

/** A string is sent as the arguments unchanged, even if it is not JSON. */
export const calls = (name: string, input: object | string): Reply => ({
  kind: 'call',
  name,
  json: typeof input === 'string' ? input : JSON.stringify(input),
  finished: true,
});

export const bash = (command: string): Reply => calls('bash', { command });

/** Replaces the estimate of four characters a token. Null reports no usage. */
export const usage = (counts: Partial<ScriptedUsage> | null): Reply => ({
  kind: 'usage',
  usage: counts && { input: 0, cacheRead: 0, cacheWrite: 0, output: 0, ...counts },
});

/** Only Anthropic's format has room for the details. */
export const refuses = (text = '', details?: ScriptedStop['details']): Reply => [
  text ? says(text) : [],
  { kind: 'stop', stop: { reason: 'refusal', details } },
];

/** Ends the reply with a reason such as Gemini's `OTHER`. */
export const endsWith = (raw: string): Reply => ({ kind: 'stop', stop: { reason: 'end', raw } });

/** Ends the reply at the output limit. */
export const lengthStop = (): Reply => ({ kind: 'stop', stop: { reason: 'length' } });

/** Reaches the output limit halfway through a call's arguments. Google sends calls whole, and so sends none. */
export const lengthStopInCall = (name: string, input: object): Reply => [calls(name, firstHalf(input)), lengthStop()];

export function httpError(status: number, options: Partial<Omit<HttpError, 'kind' | 'status'>> = {}): Reply {
  return { kind: 'http_error', status, message: status === 529 ? 'Overloaded' : 'Scripted failure', ...options };
}

/** An error event after the 200, which ends the stream. */
export const streamError = (message = 'Overloaded'): Reply => ({ kind: 'stream_error', message });

/** Sends nothing more, with the connection open. As the first piece it holds back the headers too. */
export const silence = (): Reply => ({ kind: 'silence' });

/** Ends the HTTP reply cleanly, without the format's final event. */
export const closesEarly = (): Reply => ({ kind: 'close' });

/** Drops the connection halfway through a call's arguments. */
export const cutInCall = (name: string, input: object): Reply => [
  { kind: 'call', name, json: firstHalf(input), finished: false },
  { kind: 'cut' },
];

/** Drops the connection after the reasoning's text and before its signature. */
export const cutBeforeSignature = (text: string): Reply => [
  { kind: 'reasoning', text, finished: false },
  { kind: 'cut' },
];

/** Sends these events unchanged, to imitate a quirk of one server. */
export const rawEvents = (...events: object[]): Reply => ({ kind: 'events', events });

/** The reply waits here until the test calls `release`: `[says('First'), gate, says('second')]`. */
export function hold(): Hold {
  let arrive = (): void => {};
  let release = (): void => {};
  const reached = new Promise<void>((resolve) => (arrive = resolve));
  const released = new Promise<void>((resolve) => (release = resolve));
  return {
    kind: 'hold',
    reached,
    release,
    reach() {
      arrive();
      return released;
    },
  };
}
