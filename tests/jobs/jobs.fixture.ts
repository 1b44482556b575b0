import { randomBytes } from 'node:crypto';
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { calls, type Reply, type SeenRequest, type Stack, type TestSession, type TestTenant } from '#testing';
import { folderOf, isRunning } from '../fixtures/faults.fixture.ts';

export const monitor = (command: string, more?: object): Reply =>
  calls('monitor', { description: 'watch', command, ...more });
export const background = (command: string, more?: object): Reply =>
  calls('bash', { command, run_in_background: true, ...more });

/** A shell command that waits until the test calls `signal` with this name. */
export const after = (name: string): string => `until [ -e /workspace/${name} ]; do sleep 0.05; done`;

export function signal(stack: Stack, tenant: TestTenant, session: TestSession, name: string): void {
  writeFileSync(join(folderOf(stack, tenant, session), 'workspace', name), '');
}

/** Whether a command has made this file. It needs no server. */
export const isSignalled = (stack: Stack, tenant: TestTenant, session: TestSession, name: string): boolean =>
  existsSync(join(folderOf(stack, tenant, session), 'workspace', name));

/** A command that leaves a detached process, and a way to see from the host whether that still runs. */
export function lingering(): { command: string; running: () => boolean } {
  const mark = `job-${randomBytes(6).toString('hex')}`;
  return {
    command: `setsid bash -c 'exec -a ${mark} sleep 600' & sleep 600`,
    running: () => isRunning(mark),
  };
}

export const lastJobId = ({ messages }: SeenRequest): string | undefined =>
  JSON.stringify(messages)
    .match(/job_[0-9a-z]{26}/g)
    ?.at(-1);

/** The messages that told the model about its jobs. */
export const jobMessagesIn = ({ messages }: SeenRequest): string[] =>
  messages.filter(({ role, text }) => role === 'user' && text.includes('<job ')).map(({ text }) => text);
