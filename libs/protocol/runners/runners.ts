import { z } from 'zod';
import { Name, Timestamp } from '../common/fields.ts';
import { PoolName } from '../tenants/tenants.ts';

export const CreateRunnerToken = z.strictObject({
  name: Name,
  pool: PoolName.default('default').describe('Its runners get the sessions of the tenants that have this pool.'),
});
export type CreateRunnerToken = z.infer<typeof CreateRunnerToken>;

export const RunnerToken = z.object({ id: z.string(), name: z.string(), pool: z.string(), created_at: Timestamp });
export type RunnerToken = z.infer<typeof RunnerToken>;

export const NewRunnerToken = RunnerToken.extend({
  token: z.string().describe("Shown once. It is a runner's PADDOCK_RUNNER_TOKEN."),
});
export type NewRunnerToken = z.infer<typeof NewRunnerToken>;

/** The shell command that starts a runner, as the CLI and the dashboard show it. */
export const runnerCommand = (url: string, token: string): string =>
  `PADDOCK_URL=${url} PADDOCK_RUNNER_TOKEN=${token} paddock runner`;

export const RunnerState = z
  .enum(['online', 'draining', 'away', 'lost'])
  .describe(
    'A draining runner lets its commands finish and starts no others. Sessions wait for one that is away, but not for one that is lost.',
  );
export type RunnerState = z.infer<typeof RunnerState>;

export const RunnerStatus = z
  .object({
    id: z.string(),
    name: z.string().describe('Its host name.'),
    pool: z.string(),
    state: RunnerState,
    load: z.object({
      busy: z.int().describe('How many of its sandboxes have a process running.'),
      capacity: z.int().describe('With this many busy, it takes no new session.'),
      disk_full: z.boolean(),
    }),
    has_room: z.boolean().describe('Whether it takes new sessions.'),
    workspaces: z.int().describe('How many sessions have their files on it.'),
    enforcement: z.enum(['full', 'partial']),
    missing: z.array(z.string()).describe('What its sandboxes lack, if enforcement is partial.'),
    harnesses: z.array(z.object({ name: z.string(), version: z.string().nullable(), problem: z.string().nullable() })),
    last_seen_at: Timestamp,
  })
  .describe("Its name, load, enforcement and harnesses are the runner's own last report, and are not verified.");
export type RunnerStatus = z.infer<typeof RunnerStatus>;
