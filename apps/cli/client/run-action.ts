import { PaddockError } from '#client';
import { SetupError } from '#settings';
import { paddockCommand } from '../common/local-server.ts';
import { UsageError } from '../common/usage-error.ts';
import { releaseStdin } from '../terminal/input.ts';
import { stderr, styled } from '../terminal/output.ts';

/** Runs a command, and ends it the way that every client command ends. */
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

/** A reader such as `head` that has had enough is no failure. A full disk is. */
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
