// The facts behind the system prompt and the list of tools. They are read when a turn starts and kept in the log, so
// that every request of a turn begins alike, on any worker. Providers cache that prefix, and Claude binds its thinking to it.
import { isDeepStrictEqual } from 'node:util';
import { reachableHosts, REGISTRIES } from '#policy';
import { shorten } from '#protocol';
import { note } from './history.ts';
import { toolsOf } from './offer.ts';
import type { Private, State } from './state.ts';
import { unusableAmong } from './usable.ts';
import type { World } from './world.ts';

const MAX_HOSTS_NAMED = 30;
/** After a summary, which must leave room even in a small window. */
const MAX_PLAN_CHARS = 2000;

export interface Situation {
  /** The day of the first turn. A later day is told in a message, which leaves the prefix as it is. */
  firstDay: string;
  /** The sandbox's system and programs, in a few sentences. */
  system: string;
  /** Which hosts can be reached, as the end of a sentence. Empty if none can. */
  hosts: string;
  /** Paddock's own tools. One that a session gains in mid-turn is shown from the next turn on. */
  tools: string[];
  unusable: string[];
}

function hostsIn({ anyHost, hosts, registries }: ReturnType<typeof reachableHosts>): string {
  if (anyHost) return 'public hosts';
  const allRegistries = registries.length === REGISTRIES.length;
  const named = allRegistries ? hosts : [...hosts, ...registries];
  return [
    ...(allRegistries
      ? ['the usual package registries (npm, PyPI, crates.io, Go, Maven and the like; not GitHub)']
      : []),
    ...named.slice(0, MAX_HOSTS_NAMED),
    ...(named.length > MAX_HOSTS_NAMED ? [`and ${named.length - MAX_HOSTS_NAMED} more hosts`] : []),
  ].join(', ');
}

/** Whether a turn cannot start before the devices that would serve it have been counted. */
export const needsDevices = ({ session, devices }: World): boolean =>
  devices === null && session.agent.paddock.tools.includes('devices');

/** What has changed since the last turn. */
export function situationAtStart(state: State, world: World): Private['turn.started'] {
  const { networking, policies, session } = world;
  const today = new Date(world.now).toISOString().slice(0, 10);
  const reachable = reachableHosts(networking, policies, session.lineage?.mcpServers ?? session.agent.mcp_servers);
  const tools = toolsOf(state, world).filter(({ origin }) => origin?.type !== 'mcp');
  const situation: Situation = {
    firstDay: state.situation?.firstDay ?? today,
    system: world.system,
    hosts: hostsIn(reachable),
    tools: world.tools.map(({ name }) => name),
    unusable: unusableAmong(tools, world, reachable),
  };
  return {
    ...(!isDeepStrictEqual(situation, state.situation) && { situation }),
    ...(today !== (state.laterDay ?? situation.firstDay) && { laterDay: today }),
  };
}

/** The state in which a turn takes up its messages. */
export function situated(state: State, { situation, laterDay }: Private['turn.started']): State {
  const known = situation ? { ...state, situation } : state;
  if (!laterDay) return known;
  return { ...known, laterDay, history: [...state.history, note(`the date is now ${laterDay} (UTC).`)] };
}

/** What follows a summary, since the messages that said it are gone. */
export function planAndDate({ plan, laterDay }: State): string {
  const lines = plan.map(
    ({ status, text }) => `\n- [${status}] ${shorten(text, Math.ceil(MAX_PLAN_CHARS / plan.length))}`,
  );
  const steps = plan.length > 0 ? `\n\nYour plan, as you last gave it:${lines.join('')}` : '';
  return steps + (laterDay ? `\n\nThe date is now ${laterDay} (UTC).` : '');
}
