import { createHmac, randomBytes } from 'node:crypto';
import { ApiError } from '#protocol';
import { Scoped } from './scope.ts';

export interface IdempotentRequest {
  actorId: string;
  key: string;
  /** Distinguishes this request from a different one that reuses its key. */
  fingerprint: string;
}

const SALT_CHARS = 64;

const CLAIM = `
  INSERT INTO idempotency_keys AS old (tenant_id, actor_id, key, fingerprint, expires_at) VALUES ($1, $2, $3, $4, now() + interval '24 hours')
  ON CONFLICT (tenant_id, actor_id, key) DO UPDATE SET fingerprint = $4, expires_at = excluded.expires_at
  WHERE old.expires_at <= now() RETURNING key`;
const SAVE_REPLY = 'UPDATE idempotency_keys SET sealed_reply = $4 WHERE tenant_id = $1 AND actor_id = $2 AND key = $3';
const FIND =
  'SELECT fingerprint, sealed_reply FROM idempotency_keys WHERE tenant_id = $1 AND actor_id = $2 AND key = $3';

/**
 * A request may hold a secret, which a reader of the table could guess from a plain hash. The hash is therefore salted.
 * The salt is sealed in front of the reply, so key rotation covers both.
 */
const salted = (salt: string, fingerprint: string): string =>
  createHmac('sha256', salt).update(fingerprint).digest('hex');

export class Idempotency extends Scoped {
  /**
   * Runs `work` once in 24 hours, and answers repeats with its result. The key commits with the work, so a request that
   * failed can be tried again, and a repeat that arrives early waits on the row's lock for the first to finish.
   */
  async once<Reply>({ actorId, key, fingerprint }: IdempotentRequest, work: () => Promise<Reply>): Promise<Reply> {
    const { sealer } = this.scope;
    const owner = [this.tenantId, actorId, key].join(' ');
    const salt = randomBytes(SALT_CHARS / 2).toString('hex');
    if (await this.exists(CLAIM, [actorId, key, salted(salt, fingerprint)])) {
      const reply = await work();
      this.send(SAVE_REPLY, [actorId, key, sealer.seal(salt + JSON.stringify(reply), owner)]);
      return reply;
    }
    const first = await this.first<{ fingerprint: string; sealed_reply: string }>(FIND, [actorId, key]);
    const kept = first ? sealer.open(first.sealed_reply, owner) : '';
    if (first?.fingerprint !== salted(kept.slice(0, SALT_CHARS), fingerprint)) {
      throw new ApiError(
        'idempotency_key_reused',
        'Idempotency-Key: was used for a different request in the last 24 hours. Use a new key for a new request.',
      );
    }
    return JSON.parse(kept.slice(SALT_CHARS)) as Reply;
  }
}
