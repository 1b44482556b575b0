import { Inject, Injectable } from '@nestjs/common';
import { mcpHooks, mcpPermission, type McpSetup, type ToolResult } from '#agent';
import { McpError } from '#mcp';
import { mcpServersOf, SEARCH_TOOLS, type AnyMcpServer } from '#protocol';
import { SETTINGS, type Settings } from '#settings';
import { mcpResult, type ToolContext } from '#tools';
import type { EffectContext } from '../session/effect-context.ts';
import type { Feature, Prepared } from '../session/feature.ts';
import { errorOf, explain, McpConnections } from './connections.ts';
import { isDenied, shareOfWindow, toolBudgetOf, withDeferrals } from './deferral.ts';
import { listTools } from './listing.ts';
import { findTools } from './search.ts';

const unfinished = (outcome: ToolResult['unfinished'], text: string): ToolResult => ({
  parts: [{ type: 'text', text }],
  isError: true,
  unfinished: outcome,
});

const notRun = (why: string): ToolResult => unfinished('not_started', `The call did not run. ${why}`);

@Injectable()
export class McpFeature implements Feature {
  constructor(
    private readonly connections: McpConnections,
    @Inject(SETTINGS) private readonly settings: Settings,
  ) {}

  hooks = () => mcpHooks;

  hasAttachments: Feature['hasAttachments'] = ({ agent }) => mcpServersOf(agent).length > 0;

  /** Lists the tools of the session's MCP servers. The turn goes on without the servers that fail. */
  async prepare(context: EffectContext): Promise<Prepared> {
    if (context.readOnly) {
      this.connections.stopStdioServers(context.sessionId);
      return { setup: { mcpTools: [] } };
    }
    const servers = mcpServersOf(context.session.agent);
    const all = await Promise.all(servers.map((server) => listTools(server, context, this.connections)));
    const toolsByServer = all.map(({ tools }) => tools);
    return {
      drafts: all.flatMap(({ drafts }) => drafts),
      briefing: all.flatMap(({ briefing }) => briefing ?? []).join('\n'),
      setup: { mcpTools: withDeferrals(toolsByServer, toolBudgetOf(context, this.settings.PADDOCK_MAX_MCP_TOOLS)) },
    };
  }

  call: Feature['call'] = async ({ call: { origin, name, input } }, context, next, services) => {
    if (origin?.type !== 'mcp') return name === SEARCH_TOOLS ? this.search(input, context, services) : next();
    const server = mcpServersOf(context.session.agent).find((each) => each.name === origin.server);
    if (!server) return notRun('The agent no longer has this MCP server.');
    return this.callTool(server, origin.tool, input, context, services);
  };

  /** This contacts no server. A schema that is too long for a result is saved in a file, like any long result. */
  private async search(input: unknown, context: EffectContext, services: ToolContext): Promise<ToolResult> {
    const { mcpTools = [] }: McpSetup = context.state.setup;
    const tools = mcpTools.filter(
      (each) => mcpPermission(context.session.agent, each.server, each.tool) && !isDenied(each, context),
    );
    const text = await findTools(tools, input, Math.min(shareOfWindow(context), services.limits.resultChars * 0.9));
    const maxBytes = this.settings.PADDOCK_MAX_MCP_RESULT_BYTES;
    return mcpResult({ content: [{ type: 'text', text }] }, services, { maxBytes, clean: (same) => same });
  }

  /** A call is sent a second time only if the server has said that it did not act on the first. */
  private async callTool(
    server: AnyMcpServer,
    tool: string,
    input: Record<string, unknown>,
    context: EffectContext,
    services: ToolContext,
  ): Promise<ToolResult> {
    let sent = false;
    try {
      const answer = await this.connections.use(server, context, 'PADDOCK_MCP_CALL_SECONDS', async (mcp, options) => {
        sent = false;
        const listed = (mcp.catalog ?? (await mcp.list(options))).tools.get(tool);
        if (!listed || 'problem' in listed) return null;
        options.signal.throwIfAborted();
        sent = true;
        return { result: await mcp.call(tool, listed, input, options), scrubber: mcp.scrubber };
      });
      if (!answer) return notRun('The MCP server no longer offers this tool.');
      const maxBytes = this.settings.PADDOCK_MAX_MCP_RESULT_BYTES;
      return await mcpResult(answer.result, services, { maxBytes, clean: (text) => answer.scrubber.clean(text) });
    } catch (error) {
      if (!(error instanceof McpError)) throw error;
      if (!context.signal.aborted) await context.fenced((_tx, log) => log.append(errorOf(server, error)));
      const why = explain(server, error);
      if (!sent || error.facts.unsent) return notRun(why);
      const text = `Interrupted, outcome unknown. ${why} The call may have had some or all of its effect, and was not sent again.`;
      return unfinished('unknown', text);
    }
  }
}
