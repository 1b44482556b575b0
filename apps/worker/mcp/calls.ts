import { Inject, Injectable } from '@nestjs/common';
import { mcpPermission, type McpSetup, type ToolResult } from '#agent';
import { McpError, type McpConnection, type McpCallResult, type McpRequestOptions } from '#mcp';
import { SETTINGS, type Settings } from '#settings';
import { mcpResult, type ToolContext } from '#tools';
import type { EffectContext } from '../session/effect-context.ts';
import { errorOf, explain, McpConnections } from './connections.ts';
import { isDenied, shareOfWindow } from './deferral.ts';
import { findTools } from './search.ts';

const unfinished = (outcome: ToolResult['unfinished'], text: string): ToolResult => ({
  parts: [{ type: 'text', text }],
  isError: true,
  unfinished: outcome,
});

const notRun = (why: string): ToolResult => unfinished('not_started', `The call did not run. ${why}`);

/** Runs a call of an MCP tool. It is sent a second time only when the server has said that it did not act on the first. */
@Injectable()
export class McpCalls {
  constructor(
    private readonly connections: McpConnections,
    @Inject(SETTINGS) private readonly settings: Settings,
  ) {}

  /** Contacts no server. A schema that is too long for a result is saved in a file, like any long result. */
  async search(input: unknown, context: EffectContext, services: ToolContext): Promise<ToolResult> {
    const { mcpTools = [] }: McpSetup = context.state.setup;
    const tools = mcpTools.filter(
      (each) => mcpPermission(context.session.agent, each.server, each.tool) && !isDenied(each, context),
    );
    const text = await findTools(tools, input, Math.min(shareOfWindow(context), services.limits.resultChars * 0.9));
    const maxBytes = this.settings.PADDOCK_MAX_MCP_RESULT_BYTES;
    return mcpResult({ content: [{ type: 'text', text }] }, services, { maxBytes, clean: (same) => same });
  }

  async run(
    { server: name, tool }: { server?: string; tool: string },
    input: Record<string, unknown>,
    context: EffectContext,
    services: ToolContext,
  ): Promise<ToolResult> {
    const { signal } = services;
    const server = context.session.agent.mcp_servers.find((each) => each.name === name);
    if (!server) return notRun('The agent no longer has this MCP server.');
    let sent = false;
    const send = async (
      connection: McpConnection,
      terms: McpRequestOptions,
    ): Promise<[McpCallResult, McpConnection] | string> => {
      sent = false;
      const listed = (connection.catalog ?? (await connection.list(terms))).tools.get(tool);
      if (!listed || 'problem' in listed) return 'The MCP server no longer offers this tool.';
      terms.signal.throwIfAborted();
      sent = true;
      return [await connection.call(tool, listed, input, terms), connection];
    };
    try {
      const answer = await this.connections.use({ context, server, signal, limit: 'PADDOCK_MCP_CALL_SECONDS' }, send);
      if (typeof answer === 'string') return notRun(answer);
      const [result, { scrubber }] = answer;
      const maxBytes = this.settings.PADDOCK_MAX_MCP_RESULT_BYTES;
      return await mcpResult(result, services, { maxBytes, clean: (text) => scrubber.clean(text) });
    } catch (error) {
      if (!(error instanceof McpError)) throw error;
      if (!signal.aborted) await context.fenced((_tx, log) => log.append(errorOf(server, error)));
      const why = explain(server, error);
      if (!sent || error.facts.unsent) return notRun(why);
      const text = `Interrupted, outcome unknown. ${why} The call may have had some or all of its effect, and was not sent again.`;
      return unfinished('unknown', text);
    }
  }
}
