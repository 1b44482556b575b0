import { Injectable } from '@nestjs/common';
import { repositoryHooks } from '#agent';
import { repositoriesAmong } from '#protocol';
import type { Feature } from '../session/feature.ts';
import { Pushes } from './pushes.ts';
import { Repositories } from './repositories.ts';

@Injectable()
export class RepositoriesFeature implements Feature {
  constructor(
    private readonly repositories: Repositories,
    private readonly pushes: Pushes,
  ) {}

  hooks = () => repositoryHooks;

  hasAttachments: Feature['hasAttachments'] = ({ resources }) => repositoriesAmong(resources).length > 0;

  prepare: Feature['prepare'] = (context) => this.repositories.prepare(context);

  request: Feature['request'] = async (_effect, context, next) => {
    const result = await next();
    return { ...result, pushes: await this.pushes.of(result.attempt, context.state.shell, context, context.signal) };
  };
}
