// What the two transports have in common.
import { SdkError, SdkErrorCode, type ProtocolError } from '@modelcontextprotocol/client';
import { z } from 'zod';
import { messageOf, shorten } from '#protocol';
import type { ListedTool, ToolCatalog } from './catalog.ts';
import { McpError, type TokenScrubber } from './errors.ts';
import type { McpRequestOptions } from './http.ts';

/** The SDK must be given a time limit, but the real limit is the caller's signal. */
export const NEVER_MS = 2 ** 31 - 1;
/** The first revision without a handshake or sessions. */
export const STATELESS_REVISION = '2026-07-28';
export const CLIENT_INFO = { name: 'paddock', version: '1' };

export const McpCallResult = z.object({
  resultType: z.literal('complete').optional(),
  content: z.array(z.unknown()).default([]),
  structuredContent: z.unknown().optional(),
  isError: z.boolean().nullish(),
});
export type McpCallResult = z.infer<typeof McpCallResult>;

/** One MCP session. After any failure it must be closed. */
export interface McpSession {
  readonly scrubber: TokenScrubber;
  /** The result of the last listing. */
  readonly catalog: ToolCatalog | null;
  /** What else is known of the server's troubles, to add to an error's message. */
  readonly diagnosis?: string;
  list(options: McpRequestOptions): Promise<ToolCatalog>;
  /** Calls a listed tool, once. A JSON-RPC error from the server is returned as a result. */
  call(
    name: string,
    tool: ListedTool,
    input: Record<string, unknown>,
    options: McpRequestOptions,
  ): Promise<McpCallResult>;
  /** Whether the failed request can be retried in a new session without running a tool twice. */
  isSafeToRepeat(error: unknown): boolean;
  /** It never rejects. */
  close(): Promise<void>;
}

export function resultOfError({ code, message }: ProtocolError): McpCallResult {
  const text = `MCP error ${code}: ${message.replace(/^MCP error -?\d+: /, '')}`;
  return { content: [{ type: 'text', text }], isError: true };
}

/** Results are read with our own schemas. The SDK would refuse a whole one over one odd tool, or one unknown block. */
export function ignoreInvalidResult(error: unknown): void {
  if (!(error instanceof SdkError && error.code === SdkErrorCode.InvalidResult)) throw error;
}

export function unusableAnswer(method: string, error: unknown, scrubber: TokenScrubber): McpError {
  const said = error instanceof z.core.$ZodError ? z.prettifyError(error) : messageOf(error);
  const words = shorten(scrubber.clean(said).replace(/\s+/g, ' '), 300);
  return new McpError(`gave no usable answer to ${method} (${words})`);
}
