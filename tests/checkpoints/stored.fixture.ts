import { readdirSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { bash, type Stack, type TestSession, type TestTenant } from '#testing';
import { folderOf, makeReadable } from '../fixtures/faults.fixture.ts';
import { turnOf } from '../network/network.fixture.ts';

/** Prints all that a checkpoint promises to keep of these folders, by tools that know nothing of checkpoints. */
export const describing = (folders: string): string => `(export LC_ALL=C
  find ${folders} -mindepth 1 \\( -type d -printf '%p d %m %U:%G\\0' -o -printf '%p %y %m %U:%G %n %s %Ts %l\\0' \\) | sort -z | tr '\\0' '\\n' | cat -v
  find ${folders} -type f -print0 | sort -z | xargs -0r cksum | cat -v)`;

/** Runs a command in a turn of its own, and resolves to its output. */
export const run = async (stack: Stack, session: TestSession, command: string): Promise<string> =>
  (await turnOf(stack, session, bash(command))).join('');

export const loseFolder = (stack: Stack, tenant: TestTenant, session: TestSession): void =>
  rmSync(makeReadable(folderOf(stack, tenant, session)), { recursive: true });

export const storeOf = (stack: Stack): string => join(stack.environment.PADDOCK_DATA_DIR ?? '', 'storage');

/** The paths of the tenant's blocks in the stack's folder of objects, oldest first. */
export function objectsOf(stack: Stack, { id }: TestTenant): string[] {
  const paths = readdirSync(storeOf(stack), { recursive: true, encoding: 'utf8' });
  const blocks = paths.filter((path) => new RegExp(`${id}/checkpoints/\\w+/\\d+$`).test(path));
  return blocks.toSorted().map((path) => join(storeOf(stack), path));
}

export const storedBytes = (stack: Stack, tenant: TestTenant): number =>
  objectsOf(stack, tenant).reduce((sum, path) => sum + (statSync(path, { throwIfNoEntry: false })?.size ?? 0), 0);

export const rowsOf = (stack: Stack, { id }: TestSession) =>
  stack.sql<{ id: string; reason: string; status: string }>(
    'SELECT id, reason, status FROM checkpoints WHERE session_id = $1 ORDER BY number',
    [id],
  );
