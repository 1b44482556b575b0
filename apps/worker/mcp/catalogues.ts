import { setImmediate } from 'node:timers/promises';
import { Inject, Injectable } from '@nestjs/common';
import { mcpPermission, type McpTool } from '#agent';
import { McpFailure, type Catalogue, type ListedTool } from '#mcp';
import { adaptSchema } from '#models';
import { shorten, type Draft, type McpServer } from '#protocol';
import { SETTINGS, type Settings } from '#settings';
import type { Prepared, Preparer, Turn } from '../preparation.ts';
import type { Setting } from '../setting.ts';
import { errorOf, McpConnections } from './connections.ts';

const MAX_NAMED = 20;
/** Of one server's descriptions and schemas, which go into the log and into every request. */
const MAX_OFFER_CHARS = 500_000;
const REMEDY = "turn others off in the agent's mcp_toolset";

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

/** Lists the tools of a session's MCP servers before each turn. The turn goes on without those that fail. */
@Injectable()
export class McpCatalogues implements Preparer {
  constructor(
    private readonly connections: McpConnections,
    @Inject(SETTINGS) private readonly settings: Settings,
  ) {}

  async prepare(setting: Setting, { readOnly, signal }: Turn): Promise<Prepared> {
    if (readOnly) return {};
    const all = await Promise.all(
      setting.session.agent.mcp_servers.map((server) => this.prepareServer(server, setting, signal)),
    );
    return {
      drafts: all.flatMap(({ drafts = [] }) => drafts),
      briefing: all.flatMap(({ briefing }) => briefing ?? []).join('\n'),
      mcpTools: all.flatMap(({ mcpTools = [] }) => mcpTools),
    };
  }

  private async prepareServer(server: McpServer, setting: Setting, signal: AbortSignal): Promise<Prepared> {
    const visit = { setting, server, signal, limit: 'PADDOCK_MCP_LIST_SECONDS' } as const;
    try {
      return await this.connections.use(visit, async (connection, terms) =>
        this.choose(server.name, await connection.list(terms), setting, terms.signal),
      );
    } catch (error) {
      if (!(error instanceof McpFailure)) throw error;
      const briefing = `The MCP server ${quoted(server.name)} could not be used, so its tools are missing in this turn.`;
      return { drafts: [errorOf(server, error)], briefing };
    }
  }

  private async choose(server: string, catalogue: Catalogue, setting: Setting, signal: AbortSignal): Promise<Prepared> {
    const mcpTools: McpTool[] = [];
    const disabled: string[] = [];
    let room = MAX_OFFER_CHARS;
    for (const [tool, listed] of catalogue.tools) {
      if (!mcpPermission(setting.session.agent, server, tool)) continue;
      const fit =
        'problem' in listed ? listed : await this.fit(listed, { count: mcpTools.length, room }, setting, signal);
      if ('problem' in fit) {
        disabled.push(`${quoted(tool)}: ${shorten(fit.problem, 300)}.`);
      } else {
        mcpTools.push({ server, tool, ...fit.listed });
        room -= fit.chars;
      }
    }
    const drafts = disabled.length > 0 ? [disabledNotice(server, disabled)] : [];
    if (catalogue.cutShort) {
      const message = `Some tools of the MCP server ${quoted(server)} may be missing: ${catalogue.cutShort}.`;
      drafts.push({ type: 'notice', code: 'mcp_list_cut_short', message });
    }
    return { drafts, mcpTools };
  }

  private async fit(
    listed: ListedTool,
    { count, room }: { count: number; room: number },
    { model }: Setting,
    signal: AbortSignal,
  ): Promise<{ listed: ListedTool; chars: number } | { problem: string }> {
    const { PADDOCK_MAX_MCP_TOOLS: maxTools } = this.settings;
    const { description, inputSchema } = listed;
    if (count === maxTools)
      return { problem: `a server may offer ${maxTools} tools (PADDOCK_MAX_MCP_TOOLS); ${REMEDY}` };
    signal.throwIfAborted();
    // A long run of schemas would hold up every other session.
    await setImmediate();
    const adapted =
      model.ok && model.provider ? adaptSchema(inputSchema, model.provider.type) : { schema: inputSchema };
    if ('problem' in adapted) return adapted;
    const chars =
      description.length + Math.max(JSON.stringify(inputSchema).length, JSON.stringify(adapted.schema).length);
    if (chars <= room) return { listed, chars };
    return { problem: `a server's tools may take ${MAX_OFFER_CHARS} characters to describe; ${REMEDY}` };
  }
}
