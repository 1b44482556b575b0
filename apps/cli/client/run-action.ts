import { PaddockError } from '#client';
import { SetupError } from '#settings';
import { paddockCommand } from '../common/local-server.ts';
import { UsageError } from '../common/usage-error.ts';
import { releaseStdin } from '../terminal/input.ts';
import { stderr, styled } from '../terminal/output.ts';

/** Runs a client command. An expected error is printed without a stack, and sets the exit code to 1. */
export async function runAction(command: () => Promise<void>): Promise<void> {
  for (const stream of [process.stdout, process.stderr]) stream.on('error', exitOnWriteError);
  try {
    await command();
  } catch (error) {
    if (!(error instanceof UsageError || error instanceof PaddockError || error instanceof SetupError)) throw error;
    stderr.line(styled('red', 'error: '), error.message, error instanceof PaddockError ? adviceFor(error) : '');
    process.exitCode = 1;
  } finally {
    releaseStdin();
  }
}

/** A closed pipe, as when `head` has read enough, is not a failure. Any other write error, such as a full disk, is. */
function exitOnWriteError(error: NodeJS.ErrnoException): void {
  if (error.code === 'EPIPE') process.exit();
  stderr.line(`error: Cannot write the output (${error.message}).`);
  process.exit(1);
}

export function adviceFor({ code }: PaddockError): string {
  if (code !== 'connection_failed') return '';
  if (process.env.PADDOCK_URL) return '\nCheck PADDOCK_URL, and that the server is running.';
  return `\nStart it with \`${paddockCommand()} start\`, or set PADDOCK_URL and PADDOCK_API_KEY.`;
}
