import type { ToolResult } from '#agent';
import { elide, shorten, storableText } from '#protocol';
import type { Refused, Tally } from './session-network.ts';

const nameOf = ({ host, port }: Refused): string => (port === 80 || port === 443 ? host : `${host}:${port}`);

function noteOn(refused: Refused): string {
  const failed = refused.cause === 'unreachable' || refused.cause === 'limit';
  return failed ? `Network: ${refused.reason}` : `Blocked from ${nameOf(refused)}: ${refused.reason}`;
}

/** Adds what the proxy refused to a call's result, since most programs show nothing of a refused CONNECT. */
export function withNotes(
  result: ToolResult,
  { refusals, overflowed }: Tally,
  options: { mayEscalate: boolean; resultChars: number },
): ToolResult {
  if (refusals.length === 0) return result;
  const hosts = [...new Set(refusals.filter(({ cause }) => cause === 'environment').map(nameOf))];
  const escalate = `If the task needs it, repeat this call unchanged with "escalate": {"hosts": ${JSON.stringify(hosts)}, "justification": "…"}, and a person will be asked`;
  const notes = [
    ...(options.mayEscalate && hosts.length > 0 ? [escalate] : []),
    ...(overflowed ? ['More connections were refused than are listed'] : []),
  ];
  const framed = (lines: string[]): string => storableText(lines.map((line) => `\n[${line}]`).join(''));
  const footer = shorten(framed([...refusals.map(noteOn), ...notes]), Math.floor(options.resultChars * 0.75));
  const last = result.parts.at(-1);
  if (last?.type !== 'text') return { ...result, parts: [...result.parts, { type: 'text', text: footer.trim() }] };
  const text = elide(last.text.replace(/\n$/, ''), options.resultChars - footer.length) + footer;
  return { ...result, parts: result.parts.with(-1, { ...last, text }) };
}
