// A terminal has a WebSocket of its own. Each frame is `{event, data}`, and bytes travel in base64.
import { z } from 'zod';
import type { ErrorObject } from '../common/errors.ts';
import { Id } from '../common/fields.ts';

export const TERMINAL_SOCKET_PATH = '/v1/terminal';
/** The most bytes in one `input` frame. */
export const TERMINAL_INPUT_BYTES = 48 * 1024;

const TerminalSize = z.strictObject({ columns: z.int().min(1).max(10_000), rows: z.int().min(1).max(10_000) });
export type TerminalSize = z.infer<typeof TerminalSize>;

export const TerminalEnd = z.object({
  reason: z.enum(['exited', 'disconnected', 'idle', 'refused', 'lost']),
  message: z.string(),
  exit_code: z.int().nullable().describe("The shell's, if it exited."),
});
export type TerminalEnd = z.infer<typeof TerminalEnd>;

const frame = <Event extends string, Data extends z.ZodType>(event: Event, data: Data) =>
  z.strictObject({ event: z.literal(event), data });

/** A client's first frame. */
export const OpenTerminal = frame('open', TerminalSize.extend({ session_id: Id }));
export type OpenTerminal = z.infer<typeof OpenTerminal>;

export const ToTerminal = z.discriminatedUnion('event', [
  frame('input', z.strictObject({ bytes: z.base64().max((TERMINAL_INPUT_BYTES / 3) * 4) })),
  frame('resize', TerminalSize),
  /** The client has shown this many more bytes. Output pauses while too much of it has not been shown. */
  frame('ack', z.strictObject({ count: z.int().min(0) })),
]);
export type ToTerminal = z.infer<typeof ToTerminal>;

export type FromTerminal =
  | { event: 'opened'; data: { terminal_id: string; read_only: boolean } }
  | { event: 'output'; data: { bytes: string } }
  | { event: 'closed'; data: TerminalEnd }
  /** No terminal was opened. */
  | { event: 'error'; data: { error: ErrorObject } };
