import { Scoped } from '../tenancy/scope.ts';

export class RepositoryTokens extends Scoped {
  set(sessionId: string, resourceId: string, token: string): void {
    this.send(
      `INSERT INTO repository_tokens (tenant_id, session_id, id, sealed_token) VALUES ($1, $2, $3, $4)
       ON CONFLICT (tenant_id, session_id, id) DO UPDATE SET sealed_token = $4`,
      [sessionId, resourceId, this.scope.sealer.seal(token, resourceId)],
    );
  }

  delete(sessionId: string, resourceId: string): void {
    const text = 'DELETE FROM repository_tokens WHERE tenant_id = $1 AND session_id = $2 AND id = $3';
    this.send(text, [sessionId, resourceId]);
  }

  /**
   * The session's tokens by resource id. Each function throws a SetupError if its token is under another
   * PADDOCK_SECRET_KEY.
   */
  async of(sessionId: string): Promise<Map<string, () => string>> {
    const { sealer } = this.scope;
    const rows = await this.query<{ id: string; sealed: string }>(
      'SELECT id, sealed_token AS sealed FROM repository_tokens WHERE tenant_id = $1 AND session_id = $2',
      [sessionId],
    );
    return new Map(rows.map(({ id, sealed }) => [id, () => sealer.open(sealed, id)]));
  }
}
