// A model is shown no tool, and no argument of one, that could only fail. If it calls one all the same, the gate says why.
import { deniesEveryCall, type Reachable } from '#policy';
import type { Offered } from './offer.ts';
import { CALL_TOOL } from './tool-search.ts';
import type { World } from './world.ts';

interface Facts {
  world: World;
  reachable: Reachable;
  /** Whether the agent has this tool, and the policy lets some call of it through. */
  has(this: void, tool: string): boolean;
}

const hasDevice = ({ world }: Facts): boolean => (world.devices ?? 0) > 0;
const mayStartJobs = ({ world }: Facts): boolean => world.policies.limits.maxJobs > 0;
const mayHaveJobs = (facts: Facts): boolean => mayStartJobs(facts) && (facts.has('bash') || facts.has('monitor'));

/** By a tool's name, or by `tool.argument`. */
const CONDITIONS: Partial<Record<string, (facts: Facts) => boolean>> = {
  web_fetch: ({ reachable: { anyHost, hosts, registries } }) => anyHost || hosts.length + registries.length > 0,
  'bash.escalate': ({ world }) => world.networking.type === 'limited' && !world.session.unattended,
  'bash.run_in_background': mayStartJobs,
  monitor: mayStartJobs,
  job: mayHaveJobs,
  wait_for_job: mayHaveJobs,
  list_devices: hasDevice,
  device_call: hasDevice,
  delegate: ({ world }) => (world.session.lineage?.depth ?? 0) < world.limits.maxChildDepth,
  'delegate.device': hasDevice,
  'delegate.agent': ({ world }) => world.session.agent.paddock.delegates.length > 0,
  remember({ world }) {
    const stores = world.session.resources.filter((resource) => resource.type === 'memory_store');
    return stores.length === 0 || stores.some(({ access }) => access === 'read_write');
  },
};

/** The policy knows a call on a device, or one through `call_tool`, by its target, so nothing follows from the tool. */
function isDenied(tool: Offered, { policies, session }: World): boolean {
  const { name, origin } = tool;
  const known = origin?.type === 'mcp' ? `mcp:${origin.server}/${origin.tool}` : origin && `custom:${origin.tool}`;
  const indirect = tool.subject !== undefined || (!origin && name === CALL_TOOL);
  return !indirect && deniesEveryCall(policies, known ?? name, session.agent.id);
}

export const deniedAmong = (tools: readonly Offered[], world: World): string[] =>
  tools.filter((tool) => isDenied(tool, world)).map(({ name }) => name);

/** The names of the tools that cannot be used, and those of such arguments as `tool.argument`. */
export function unusableAmong(tools: readonly Offered[], world: World, reachable: Reachable): string[] {
  const denied = deniedAmong(tools, world);
  const own = tools.filter(({ name, origin }) => !origin && !denied.includes(name)).map(({ name }) => name);
  const facts = { world, reachable, has: (tool: string) => own.includes(tool) };
  const unmet = Object.entries(CONDITIONS).filter(
    ([key, holds]) => facts.has(key.replace(/\..*/, '')) && !holds?.(facts),
  );
  return [...denied, ...unmet.map(([key]) => key)];
}

export function withoutUnusable(tools: readonly Offered[], unusable: readonly string[]): Offered[] {
  const hidden = new Set(unusable);
  return tools
    .filter(({ name }) => !hidden.has(name))
    .map((tool) => {
      if (!unusable.some((key) => key.startsWith(`${tool.name}.`))) return tool;
      const all = Object.entries(tool.inputSchema['properties'] ?? {});
      const properties = Object.fromEntries(all.filter(([name]) => !unusable.includes(`${tool.name}.${name}`)));
      return { ...tool, inputSchema: { ...tool.inputSchema, properties } };
    });
}
