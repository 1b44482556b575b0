// MCP tools that a request has no room for are deferred: the model finds them with one tool, and calls them through
// another. What it finds arrives as a result, so the request's tools stay the same and the provider's cache stays valid.
import { z } from 'zod';
import { isObject, nestsDeeperThan, parseJson, SEARCH_TOOLS, storable } from '#protocol';
import type { AvailableTool } from '../contracts/tool.ts';
import type { Call } from '../state/state.ts';

const CALL_TOOL = 'call_tool';

export const ToolQuery = z.object({ query: z.string().max(500).nullish(), offset: z.int().min(0).nullish() });

const Indirect = z.strictObject({ name: z.string(), arguments: z.unknown().optional() });

type Named = Pick<Call, 'name' | 'input'>;

/** The call that an input of `call_tool` stands for, or what is wrong with it. */
function targetOf(given: unknown, tools: readonly AvailableTool[], maxDepth: number): Named | string {
  const { name, arguments: written } = Indirect.parse(given);
  if (!tools.some((tool) => tool.name === name))
    return `name: is no MCP tool's. Use a name exactly as ${SEARCH_TOOLS} gives it.`;
  const input = typeof written === 'string' ? parseJson(written || '{}') : (written ?? {});
  if (!isObject(input) || nestsDeeperThan(input, maxDepth))
    return 'arguments: must be a JSON object that does not nest too deeply.';
  return { name, input: storable(input) };
}

/** The two tools, if any of `tools` is deferred. They name only servers, since a server's tools may change. */
export function searchTools(tools: readonly AvailableTool[], maxDepth: number): AvailableTool[] {
  const servers = [...new Set(tools.flatMap(({ origin, deferred }) => (deferred && origin?.server) ?? []))];
  if (servers.length === 0) return [];
  const common = { permission: 'always_allow', fromSetup: true } as const;
  const search: AvailableTool = {
    ...common,
    name: SEARCH_TOOLS,
    description:
      `Find tools of these MCP servers, which have more than are listed here: ${JSON.stringify(servers)}. ` +
      `Gives the best matches with their input schemas; run one with ${CALL_TOOL}. ` +
      'Search before you conclude that something cannot be done.',
    inputSchema: {
      type: 'object',
      properties: {
        query: {
          type: 'string',
          description: "A few words for what you want to do, or a tool's name. Leave it out to list every name.",
        },
        offset: { type: 'integer', description: 'How many results to skip.' },
      },
    },
    input: ToolQuery,
    effect: 'reads',
    concurrent: () => true,
  };
  const call: AvailableTool = {
    ...common,
    name: CALL_TOOL,
    description: `Run a tool that ${SEARCH_TOOLS} has found.`,
    inputSchema: {
      type: 'object',
      properties: {
        name: { type: 'string', description: `As ${SEARCH_TOOLS} gives it.` },
        arguments: {
          description: "A JSON object that fits the tool's input schema.",
          anyOf: [{ type: 'object', additionalProperties: true }, { type: 'string' }],
        },
      },
      required: ['name', 'arguments'],
    },
    input: Indirect,
    forward: (input) => {
      const target = Indirect.safeParse(input).success ? targetOf(input, tools, maxDepth) : '';
      return typeof target === 'string' ? undefined : target;
    },
    // A valid call has been forwarded before it reaches the gate, so this tool itself never runs.
    check: (input) => {
      const target = targetOf(input, tools, maxDepth);
      return typeof target === 'string' ? target : null;
    },
    effect: 'writes',
  };
  return [search, call];
}
