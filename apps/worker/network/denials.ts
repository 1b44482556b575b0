import type { ToolResult } from '#agent';
import type { EgressDenial } from '#egress';
import { elide, shorten, storableText } from '#protocol';

const MAX_DENIALS = 10;

interface HostDenial extends EgressDenial {
  host: string;
  port: number;
}

/** The distinct denials of one call, or of a period between calls. */
export class DenialLog {
  readonly since = performance.now();
  readonly denials: HostDenial[] = [];
  overflowed = false;

  /** Returns false for a duplicate, and when the log is full. */
  add(denial: HostDenial): boolean {
    if (this.denials.some(({ host, reason }) => host === denial.host && reason === denial.reason)) return false;
    this.overflowed = this.denials.length === MAX_DENIALS;
    if (!this.overflowed) this.denials.push(denial);
    return !this.overflowed;
  }
}

/** Whether a rule blocked the connection. Otherwise it failed, or there were too many. */
export const isBlock = ({ cause }: EgressDenial): boolean => cause !== 'unreachable' && cause !== 'limit';

const nameOf = ({ host, port }: HostDenial): string => (port === 80 || port === 443 ? host : `${host}:${port}`);

const noteOn = (denial: HostDenial): string =>
  isBlock(denial) ? `Blocked from ${nameOf(denial)}: ${denial.reason}` : `Network: ${denial.reason}`;

/** Appends the proxy's denials to a call's result, since most programs do not show why a CONNECT was refused. */
export function withDenials(
  result: ToolResult,
  { denials, overflowed }: DenialLog,
  options: { mayEscalate: boolean; resultChars: number },
): ToolResult {
  if (denials.length === 0) return result;
  const hosts = [...new Set(denials.filter(({ cause }) => cause === 'environment').map(nameOf))];
  const escalate = `If the task needs it, repeat this call unchanged with "escalate": {"hosts": ${JSON.stringify(hosts)}, "justification": "…"}, and a person will be asked`;
  const notes = [
    ...(options.mayEscalate && hosts.length > 0 ? [escalate] : []),
    ...(overflowed ? ['More connections were refused than are listed'] : []),
  ];
  const framed = (lines: string[]): string => storableText(lines.map((line) => `\n[${line}]`).join(''));
  const footer = shorten(framed([...denials.map(noteOn), ...notes]), Math.floor(options.resultChars * 0.75));
  const last = result.parts.at(-1);
  if (last?.type !== 'text') return { ...result, parts: [...result.parts, { type: 'text', text: footer.trim() }] };
  const text = elide(last.text.replace(/\n$/, ''), options.resultChars - footer.length) + footer;
  return { ...result, parts: result.parts.with(-1, { ...last, text }) };
}
