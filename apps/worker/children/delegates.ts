// The agents that a session may delegate to.
import { shorten, type Agent, type SessionAgent } from '#protocol';
import type { TenantTx } from '#store';
import type { EffectContext } from '../session/effect-context.ts';
import type { Prepared } from '../session/feature.ts';

const DESCRIPTION_CHARS = 300;

/** The agent's delegates other than itself, each at its latest version. */
async function delegatesOf(tx: TenantTx, { id: own, paddock }: SessionAgent): Promise<Agent[]> {
  const ids = [...new Set(paddock.delegates)].filter((id) => id !== own);
  const agents = await Promise.all(ids.map((id) => tx.agents.get(id)));
  return agents.flatMap((agent) => (agent?.archived_at === null ? agent : []));
}

const label = ({ id, name }: SessionAgent): string => `${id} ${JSON.stringify(name)}`;

/** The agent, or why there is none. A session's own agent keeps the session's overrides, which may have narrowed it. */
export async function chooseDelegate(tx: TenantTx, own: SessionAgent, asked = own.id): Promise<SessionAgent | string> {
  if (asked === own.id) return own;
  const permitted = [own, ...(await delegatesOf(tx, own))];
  const [match, rival] = permitted.filter(({ id, name }) => id === asked || name === asked);
  if (match && !rival) return match;
  const problem = match
    ? 'is the name of several agents, so use an id'
    : "is not among this agent's paddock.delegates, or is archived";
  return `agent: ${JSON.stringify(shorten(asked, 100))} ${problem}. You may delegate to: ${permitted.map(label).join(', ')}.`;
}

export async function delegatesBriefing({ session: { agent }, tools, fenced }: EffectContext): Promise<Prepared> {
  if (agent.paddock.delegates.length === 0 || !tools.some(({ name }) => name === 'delegate')) return {};
  const lines = (await fenced((tx) => delegatesOf(tx, agent))).map((delegate) => {
    const description = shorten(delegate.description ?? '', DESCRIPTION_CHARS).replace(/\s+/g, ' ');
    return `- ${label(delegate)}${description && `: ${description}`}`;
  });
  return lines.length > 0
    ? { briefing: ['Besides yourself, you may delegate to these agents:', ...lines].join('\n') }
    : {};
}
