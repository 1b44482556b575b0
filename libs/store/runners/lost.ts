import { Scoped } from '../tenancy/scope.ts';

export class LostRunners extends Scoped {
  /**
   * Deletes the runner if it is lost, and resolves to null if there is no such runner. Its sessions and purges keep its
   * id: that is how a session learns that its files are gone, and the purges are still done if the runner does return.
   */
  async delete(id: string): Promise<{ name: string; pool: string; deleted: boolean } | null> {
    const runner = await this.orm.runner.findUnique({ where: { id }, select: { name: true, pool: true } });
    const { count } = await this.orm.runner.deleteMany({ where: { id, lost: true } });
    return runner && { ...runner, deleted: count > 0 };
  }
}
