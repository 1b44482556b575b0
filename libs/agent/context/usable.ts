// The model is not shown a tool, or an argument, that could only fail. If it uses one anyway, the gate says why it fails.
import { deniesEveryCall, type ReachableHosts } from '#policy';
import type { StepContext } from '../contracts/step-context.ts';
import type { AvailableTool } from '../contracts/tool.ts';

/** The policy may know a call by another name than its tool's, and then nothing follows from the tool alone. */
function isDenied(tool: AvailableTool, { policies, session }: StepContext): boolean {
  const indirect = tool.subject !== undefined || tool.forward !== undefined;
  return !indirect && deniesEveryCall(policies, tool.origin?.policyName ?? tool.name, session.agent.id);
}

export const deniedAmong = (tools: readonly AvailableTool[], context: StepContext): string[] =>
  tools.filter((tool) => isDenied(tool, context)).map(({ name }) => name);

/** The names of the tools that cannot be used, and those of such arguments as `tool.argument`. */
export function unusableAmong(
  tools: readonly AvailableTool[],
  context: StepContext,
  reachable: ReachableHosts,
): string[] {
  const denied = deniedAmong(tools, context);
  const has = (name: string): boolean =>
    !denied.includes(name) && tools.some((tool) => !tool.origin && tool.name === name);
  const { anyHost, hosts, registries } = reachable;
  const conditions = [
    {
      web_fetch: anyHost || hosts.length + registries.length > 0,
      'bash.escalate': context.networking.type === 'limited' && !context.session.unattended,
    },
    ...context.features.map((hooks) => hooks.usable?.(context, has) ?? {}),
  ].flatMap((usable) => Object.entries(usable));
  return [...denied, ...conditions.flatMap(([key, holds]) => (!holds && has(key.replace(/\..*/, '')) ? key : []))];
}

export function withoutUnusable(tools: readonly AvailableTool[], unusable: readonly string[]): AvailableTool[] {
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
