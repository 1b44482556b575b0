import { setImmediate } from 'node:timers/promises';
import { Inject, Injectable } from '@nestjs/common';
import { mcpAlias, mcpPermission, type McpTool } from '#agent';
import { McpError, type ToolCatalog } from '#mcp';
import { adaptSchema, schemaRulesOf } from '#models';
import { shorten, type Draft, type McpServer } from '#protocol';
import { SETTINGS, type Settings } from '#settings';
import type { Prepared } from '../session/feature.ts';
import type { EffectContext } from '../session/effect-context.ts';
import { errorOf, McpConnections } from './connections.ts';
import { isDenied, modelsOf, toolBudgetOf, withDeferrals, type SizedTool } from './deferral.ts';

const MAX_NAMED = 20;
/** Of all of a session's descriptions and schemas, which go into its log. Each server has an equal share. */
const MAX_KEPT_CHARS = 10_000_000;

type Listing = Prepared & { candidates?: SizedTool[] };

const quoted = (name: string): string => JSON.stringify(shorten(name, 128));

function disabledNotice(server: string, disabled: string[]): Draft {
  const more = disabled.length > MAX_NAMED ? [`and ${disabled.length - MAX_NAMED} more`] : [];
  const lines = [
    `These tools of the MCP server ${quoted(server)} are disabled:`,
    ...disabled.slice(0, MAX_NAMED),
    ...more,
  ];
  return { type: 'notice', code: 'mcp_tool_disabled', message: lines.join('\n') };
}

function candidate(tool: McpTool, context: EffectContext): SizedTool {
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

/** Lists the tools of a session's MCP servers before each turn. The turn goes on without those that fail. */
@Injectable()
export class McpCatalogues {
  constructor(
    private readonly connections: McpConnections,
    @Inject(SETTINGS) private readonly settings: Settings,
  ) {}

  async prepare(context: EffectContext): Promise<Prepared> {
    const { readOnly, signal } = context;
    if (readOnly) return { setup: { mcpTools: [] } };
    const all = await Promise.all(
      context.session.agent.mcp_servers.map((server) => this.prepareServer(server, context, signal)),
    );
    return {
      drafts: all.flatMap(({ drafts = [] }) => drafts),
      briefing: all.flatMap(({ briefing }) => briefing ?? []).join('\n'),
      setup: {
        mcpTools: withDeferrals(
          all.map(({ candidates = [] }) => candidates),
          toolBudgetOf(context, this.settings.PADDOCK_MAX_MCP_TOOLS),
        ),
      },
    };
  }

  private async prepareServer(server: McpServer, context: EffectContext, signal: AbortSignal): Promise<Listing> {
    const visit = { context, server, signal, limit: 'PADDOCK_MCP_LIST_SECONDS' } as const;
    try {
      return await this.connections.use(visit, async (connection, terms) =>
        this.choose(server.name, await connection.list(terms), context, terms.signal),
      );
    } catch (error) {
      if (!(error instanceof McpError)) throw error;
      const briefing = `The MCP server ${quoted(server.name)} could not be used, so its tools are missing in this turn.`;
      return { drafts: [errorOf(server, error)], briefing };
    }
  }

  private async choose(
    server: string,
    catalogue: ToolCatalog,
    context: EffectContext,
    signal: AbortSignal,
  ): Promise<Listing> {
    const { agent } = context.session;
    const candidates: SizedTool[] = [];
    const disabled: string[] = [];
    const share = Math.floor(MAX_KEPT_CHARS / agent.mcp_servers.length);
    const tooMany = `its server's tools take over ${share} characters to describe; turn others off in the agent's mcp_toolset`;
    let room = share;
    // Some servers list in a new order each time, which would cost the provider's cache.
    for (const [tool, listed] of [...catalogue.tools].toSorted(([a], [b]) => (a < b ? -1 : 1))) {
      if (!mcpPermission(agent, server, tool)) continue;
      const chars = JSON.stringify(listed).length;
      if ('problem' in listed || chars > room) {
        disabled.push(`${quoted(tool)}: ${shorten('problem' in listed ? listed.problem : tooMany, 300)}.`);
        continue;
      }
      room -= chars;
      candidates.push(candidate({ server, tool, ...listed }, context));
      // A long run of schemas would hold up every other session.
      await setImmediate();
      signal.throwIfAborted();
    }
    const drafts = disabled.length > 0 ? [disabledNotice(server, disabled)] : [];
    if (catalogue.cutShort) {
      const message = `Some tools of the MCP server ${quoted(server)} may be missing: ${catalogue.cutShort}.`;
      drafts.push({ type: 'notice', code: 'mcp_list_cut_short', message });
    }
    return { drafts, candidates };
  }
}
