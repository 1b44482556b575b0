import {
  newId,
  type CreateRunnerToken,
  type NewRunnerToken,
  type Page,
  type PageQuery,
  type RunnerToken,
} from '#protocol';
import type { RunnerToken as Columns } from '../generated/client.ts';
import { hashToken, newToken } from '../secrets/sealer.ts';
import { pageById, presentPage } from '../tenancy/paging.ts';
import { Scoped } from '../tenancy/scope.ts';

function present({ id, name, pool, createdAt }: Columns): RunnerToken {
  return { id, name, pool, created_at: createdAt.toISOString() };
}

/** Row-level security admits only the operator's transactions to this table. */
export class RunnerTokens extends Scoped {
  async create({ name, pool }: CreateRunnerToken): Promise<NewRunnerToken> {
    const token = newToken('pdr');
    const data = { id: newId('rtok'), name, pool, tokenHash: hashToken(token) };
    return { ...present(await this.orm.runnerToken.create({ data })), token };
  }

  async list(query: PageQuery): Promise<Page<RunnerToken>> {
    return presentPage(await this.orm.runnerToken.findMany(pageById({}, query)), query, present);
  }

  async delete(id: string): Promise<RunnerToken | null> {
    const row = await this.orm.runnerToken.findUnique({ where: { id } });
    const { count } = await this.orm.runnerToken.deleteMany({ where: { id } });
    return row && count > 0 ? present(row) : null;
  }
}
