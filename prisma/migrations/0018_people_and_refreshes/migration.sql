DROP INDEX "people_email_password_hash_key";
CREATE INDEX "people_email_password_hash_idx" ON "people"("email", "password_hash");
ALTER TABLE "people" ADD COLUMN "password_used" BOOLEAN NOT NULL DEFAULT true;

-- The audit trail says who made what, and who let whom in. These entries are few among all.
CREATE INDEX "audit_entries_access" ON "audit_entries"("tenant_id", "action", "target_id") WHERE "action" IN (
  'member.joined', 'member.updated', 'member.removed', 'member.password_reset',
  'webhook.created', 'oidc_connection.created', 'provider.created', 'provider.updated');

ALTER TABLE "vault_credentials" ADD COLUMN "refresh_fault" TEXT;
CREATE INDEX "vault_credentials_refreshing" ON "vault_credentials"("refreshing_until") WHERE "refreshing_until" IS NOT NULL;
