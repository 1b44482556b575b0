import type { WebSocket } from 'ws';
import { ApiError, TERMINAL_INPUT_BYTES, type FromTerminal } from '#protocol';
import { readFrame } from '../http/json.ts';

const MAX_FRAME_BYTES = 2 * TERMINAL_INPUT_BYTES;
const MAX_DEPTH = 8;

export function readTerminalFrame(bytes: Buffer): unknown {
  if (bytes.length > MAX_FRAME_BYTES) throw new ApiError('too_large', `frame: may have ${MAX_FRAME_BYTES} bytes.`);
  return readFrame(bytes, MAX_DEPTH);
}

/** @param onWritten Is called when the frame has left this process, or the socket has closed. */
export function sendTerminalFrame(socket: WebSocket, frame: FromTerminal, onWritten = (): void => undefined): void {
  socket.send(JSON.stringify(frame), onWritten);
}
