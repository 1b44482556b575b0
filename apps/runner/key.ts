import { randomBytes } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { writeSecret } from '#cluster';
import { RunnerHeaders } from '#sandbox';
import { SetupError } from '#settings';

/** The secret that makes this runner the same one after a restart. It lives and dies with the workspaces beside it. */
export function runnerKey(dataDirectory: string): string {
  const path = join(dataDirectory, 'runner-key');
  if (!existsSync(path)) writeSecret(path, `${randomBytes(32).toString('hex')}\n`);
  const { data: key } = RunnerHeaders.shape['paddock-runner-key'].safeParse(readFileSync(path, 'utf8').trim());
  if (key) return key;
  throw new SetupError(`${path} must hold 64 hexadecimal digits. Restore it, or the sessions here stay out of reach.`);
}
