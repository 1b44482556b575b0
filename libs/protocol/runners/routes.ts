import { collection } from '../common/collection.ts';
import { deleted, PageQuery } from '../common/fields.ts';
import { defineRoutes } from '../common/route.ts';
import { CreateRunnerToken, NewRunnerToken, RunnerStatus, RunnerToken } from './runners.ts';

const access = { read: 'operator', write: 'operator' } as const;
const runners = collection('/v1/runners', RunnerStatus, access);
const tokens = collection('/v1/runner_tokens', RunnerToken, access);

export const runnerRoutes = defineRoutes({
  listRunners: runners.list('List runners, with their state and load', PageQuery),
  deleteRunner: runners.delete(
    'Delete a lost runner. Its sessions go on elsewhere, and are told that their files are gone',
    deleted('runner_deleted'),
  ),
  createRunnerToken: {
    ...tokens.create('Create a token that admits runners to a pool', CreateRunnerToken),
    reply: NewRunnerToken,
  },
  listRunnerTokens: tokens.list('List runner tokens', PageQuery),
  deleteRunnerToken: tokens.delete('Revoke a token and disconnect its runners', deleted('runner_token_deleted')),
});
