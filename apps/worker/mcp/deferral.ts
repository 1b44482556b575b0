// Which MCP tools a request lists. The model finds the others by search.
import { BYTES_PER_TOKEN, type McpTool } from '#agent';
import type { ResolvedModel } from '#models';
import { deniesEveryCall } from '#policy';
import { ofType } from '#protocol';
import type { EffectContext } from '../session/effect-context.ts';

/** How much of the context window the listed tools may take, and so may the result of one search. */
const SHARE = 0.1;
/** The two tools for searching take about this much themselves. */
const LEAST_BYTES = 1200;
/** OpenAI takes 128 in a request, and two are kept for searching. */
const MAX_TOOLS_A_REQUEST = 126;

export interface SizedTool {
  tool: McpTool;
  /**
   * Its size in a request, which is 0 if it is denied. Null if a provider would refuse its schema, which in a search's
   * result is only text.
   */
  bytes: number | null;
}

interface ToolBudget {
  tools: number;
  bytes: number;
}

/** A turn may move to any of them, with the same tools. */
export const modelsOf = ({ model, fallbacks }: EffectContext): ResolvedModel[] => [
  ...(model.ok ? [model] : []),
  ...fallbacks,
];

/** The model is never shown such a tool, by a request or by a search. */
export const isDenied = ({ server, tool }: McpTool, { policies, session }: EffectContext): boolean =>
  deniesEveryCall(policies, `mcp:${server}/${tool}`, session.agent.id);

export function shareOfWindow(context: EffectContext): number {
  const window = Math.min(...modelsOf(context).map(({ info }) => info.contextWindow));
  return Math.max(LEAST_BYTES, window * SHARE * BYTES_PER_TOKEN);
}

export function toolBudgetOf(context: EffectContext, maxTools: number): ToolBudget {
  const others = context.tools.length + ofType(context.session.agent.tools, 'custom').length;
  return { tools: Math.min(maxTools, MAX_TOOLS_A_REQUEST - others), bytes: shareOfWindow(context) };
}

/**
 * A server is listed whole or not at all, since a model that sees some of its tools takes them for all. The smallest go
 * first, so that one large server does not push out the rest.
 */
export function withDeferrals(servers: SizedTool[][], room: ToolBudget): McpTool[] {
  const sizes = servers.map((candidates) => ({
    candidates,
    tools: candidates.filter(({ bytes }) => bytes).length,
    bytes: candidates.reduce((sum, { bytes }) => sum + (bytes ?? 0), 0),
  }));
  const listed = new Set<SizedTool[]>();
  let left = room;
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
