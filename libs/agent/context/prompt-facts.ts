// The facts behind the system prompt and the list of tools are read when a turn starts, and kept in the log. So every
// request of a turn has the same prefix, on any worker. Providers cache that prefix, and Claude binds its thinking to it.
import { isDeepStrictEqual } from 'node:util';
import { REGISTRIES, type ReachableHosts } from '#policy';
import type { StepContext } from '../contracts/step-context.ts';
import { allTools } from '../gate/tools.ts';
import type { Private } from '../state/private.ts';
import type { PromptFacts, State } from '../state/state.ts';
import { unusableAmong } from './usable.ts';

const MAX_HOSTS_NAMED = 30;

function hostsIn({ anyHost, hosts, registries }: ReachableHosts): string {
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

/** The private part of `turn.started`, which holds only what has changed since the last turn. */
export function changedFacts(state: State, context: StepContext): Private['turn.started'] {
  const today = new Date(context.now).toISOString().slice(0, 10);
  const reachable = context.reachable();
  const tools = allTools(state, context).filter(({ fromSetup }) => !fromSetup);
  const facts: PromptFacts = {
    firstDay: state.promptFacts?.firstDay ?? today,
    system: context.sandboxDescription,
    hosts: hostsIn(reachable),
    tools: tools.flatMap(({ name, origin }) => (origin ? [] : name)),
    unusable: unusableAmong(
      tools.filter(({ permission }) => permission),
      context,
      reachable,
    ),
  };
  return {
    ...(!isDeepStrictEqual(facts, state.promptFacts) && { situation: facts }),
    ...(today !== (state.laterDay ?? facts.firstDay) && { laterDay: today }),
  };
}
