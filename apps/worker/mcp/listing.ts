import { setImmediate } from 'node:timers/promises';
import { mcpAlias, mcpPermission, type McpTool } from '#agent';
import { McpError, type ToolCatalog } from '#mcp';
import { adaptSchema, schemaRulesOf } from '#models';
import { mcpServersOf, shorten, type AnyMcpServer, type EventDraft } from '#protocol';
import type { EffectContext } from '../session/effect-context.ts';
import { errorOf, type McpConnections } from './connections.ts';
import { isDenied, modelsOf, type SizedTool } from './deferral.ts';

const MAX_NAMED = 20;
/** The limit on a session's tool descriptions and schemas, which go into its log. Each server has an equal share. */
const MAX_KEPT_CHARS = 10_000_000;

type ServerTools = { tools: SizedTool[]; drafts: EventDraft[]; briefing?: string };

const quoted = (name: string): string => JSON.stringify(shorten(name, 128));

function disabledNotice(server: string, disabled: string[]): EventDraft {
  const more = disabled.length > MAX_NAMED ? [`and ${disabled.length - MAX_NAMED} more`] : [];
  const heading = `These tools of the MCP server ${quoted(server)} are disabled:`;
  const message = [heading, ...disabled.slice(0, MAX_NAMED), ...more].join('\n');
  return { type: 'notice', code: 'mcp_tool_disabled', message };
}

function withSize(tool: McpTool, context: EffectContext): SizedTool {
  if (isDenied(tool, context)) return { tool, bytes: 0 };
  const { server, description, inputSchema } = tool;
  const forms = modelsOf(context).map((model) =>
    model.provider ? adaptSchema(inputSchema, schemaRulesOf(model.route)) : { schema: inputSchema },
  );
  if (forms.some((form) => 'problem' in form)) return { tool, bytes: null };
  const name = mcpAlias(server, tool.tool);
  const sizes = [inputSchema, ...forms].map((form) => Buffer.byteLength(JSON.stringify({ name, description, form })));
  return { tool, bytes: Math.max(...sizes) };
}

/** Lists the tools of one server that the agent may use. A server that fails gives no tools, and an error event. */
export async function listTools(
  server: AnyMcpServer,
  context: EffectContext,
  connections: McpConnections,
): Promise<ServerTools> {
  try {
    return await connections.use(server, context, 'PADDOCK_MCP_LIST_SECONDS', async (connection, options) =>
      selectTools(server.name, await connection.list(options), context, options.signal),
    );
  } catch (error) {
    if (!(error instanceof McpError)) throw error;
    const briefing = `The MCP server ${quoted(server.name)} could not be used, so its tools are missing in this turn.`;
    return { tools: [], drafts: [errorOf(server, error)], briefing };
  }
}

async function selectTools(server: string, catalog: ToolCatalog, context: EffectContext, signal: AbortSignal) {
  const { agent } = context.session;
  const tools: SizedTool[] = [];
  const disabled: string[] = [];
  const share = Math.floor(MAX_KEPT_CHARS / mcpServersOf(agent).length);
  const tooMany = `its server's tools take over ${share} characters to describe; turn others off in the agent's mcp_toolset`;
  let room = share;
  // Some servers list in a new order each time, which would invalidate the provider's prompt cache.
  for (const [tool, listed] of [...catalog.tools].toSorted(([a], [b]) => (a < b ? -1 : 1))) {
    if (!mcpPermission(agent, server, tool)) continue;
    const chars = JSON.stringify(listed).length;
    if ('problem' in listed || chars > room) {
      disabled.push(`${quoted(tool)}: ${shorten('problem' in listed ? listed.problem : tooMany, 300)}.`);
      continue;
    }
    room -= chars;
    tools.push(withSize({ server, tool, ...listed }, context));
    // Yield, since adapting many schemas in a row would delay every other session.
    await setImmediate();
    signal.throwIfAborted();
  }
  const drafts = disabled.length > 0 ? [disabledNotice(server, disabled)] : [];
  if (catalog.cutShort) {
    const message = `Some tools of the MCP server ${quoted(server)} may be missing: ${catalog.cutShort}.`;
    drafts.push({ type: 'notice', code: 'mcp_list_cut_short', message });
  }
  return { drafts, tools };
}
