import WebSocket from 'ws';
import { connect } from '../client/connect.ts';
import { UsageError } from '../common/usage-error.ts';
import { stderr } from '../terminal/output.ts';

/** As in ssh, for an end that is not the shell's own. */
const NO_EXIT_CODE = 255;
/** Ctrl-], as in telnet. */
const LEAVE_KEY = 0x1d;

const size = () => ({ columns: process.stdout.columns || 80, rows: process.stdout.rows || 24 });

export async function shell(sessionId: string): Promise<void> {
  const { stdin, stdout } = process;
  if (!stdin.isTTY || !stdout.isTTY) throw new UsageError('A shell needs a terminal as its input and its output.');
  const onOutput = (bytes: Uint8Array) => new Promise<void>((resolve) => stdout.write(bytes, () => resolve()));
  const terminal = await connect().openTerminal(sessionId, { ...size(), onOutput, WebSocket });
  const onKeys = (keys: Buffer): void =>
    keys.length === 1 && keys[0] === LEAVE_KEY ? terminal.close() : terminal.write(keys);
  const onResize = (): void => terminal.resize(size());
  stdin.setRawMode(true).on('data', onKeys);
  stdout.on('resize', onResize);
  onResize();
  const { message, exit_code } = await terminal.closed;
  stdin.setRawMode(false).off('data', onKeys).pause();
  stdout.off('resize', onResize);
  if (exit_code === null) stderr.note(`\nThe terminal was closed. ${message}`);
  process.exitCode = exit_code ?? NO_EXIT_CODE;
}
