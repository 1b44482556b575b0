// Decides which MCP tools a request lists. The others are deferred, and the model finds them by search.
import { BYTES_PER_TOKEN, type McpTool } from '#agent';
import type { ResolvedModel } from '#models';
import { deniesEveryCall } from '#policy';
import { ofType } from '#protocol';
import type { EffectContext } from '../session/effect-context.ts';

/** The share of the context window that the listed tools may take. The result of one search may take as much. */
const SHARE = 0.1;
/** The two tools for searching take about this much themselves. */
const MIN_BYTES = 1200;
/** OpenAI accepts 128 tools in a request, and two are reserved for searching. */
const MAX_TOOLS_PER_REQUEST = 126;

export interface SizedTool {
  tool: McpTool;
  /**
   * The tool's size in a request, or 0 if the policy denies it. Null if a provider would refuse its schema. Such a tool
   * is always deferred, since a search result shows the schema only as text.
   */
  bytes: number | null;
}

interface ToolBudget {
  tools: number;
  bytes: number;
}

/** The model and its fallbacks. A turn may switch to any of them, and keeps the same tools. */
export const modelsOf = ({ model, fallbacks }: EffectContext): ResolvedModel[] => [
  ...(model.ok ? [model] : []),
  ...fallbacks,
];

/** Whether the policy denies every call of the tool. Neither a request nor a search then shows it to the model. */
export const isDenied = ({ server, tool }: McpTool, { policies, session }: EffectContext): boolean =>
  deniesEveryCall(policies, `mcp:${server}/${tool}`, session.agent.id);

export function shareOfWindow(context: EffectContext): number {
  const window = Math.min(...modelsOf(context).map(({ info }) => info.contextWindow));
  return Math.max(MIN_BYTES, window * SHARE * BYTES_PER_TOKEN);
}

export function toolBudgetOf(context: EffectContext, maxTools: number): ToolBudget {
  const others = context.tools.length + ofType(context.session.agent.tools, 'custom').length;
  return { tools: Math.min(maxTools, MAX_TOOLS_PER_REQUEST - others), bytes: shareOfWindow(context) };
}

/**
 * A server is listed whole or not at all, since a model that sees some of its tools assumes that it has no others. The smallest go
 * first, so that one large server does not push out the rest.
 */
export function withDeferrals(servers: SizedTool[][], budget: ToolBudget): McpTool[] {
  const sizes = servers.map((candidates) => ({
    candidates,
    tools: candidates.filter(({ bytes }) => bytes).length,
    bytes: candidates.reduce((sum, { bytes }) => sum + (bytes ?? 0), 0),
  }));
  const listed = new Set<SizedTool[]>();
  let left = budget;
  for (const { candidates, tools, bytes } of sizes.toSorted((a, b) => a.bytes - b.bytes)) {
    if (tools > left.tools || bytes > left.bytes) continue;
    left = { tools: left.tools - tools, bytes: left.bytes - bytes };
    listed.add(candidates);
  }
  return servers.flatMap((candidates) =>
    candidates.map(({ tool, bytes }) =>
      bytes !== null && listed.has(candidates) ? tool : { ...tool, deferred: true },
    ),
  );
}
