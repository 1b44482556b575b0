-- CreateTable
CREATE TABLE "vaults" (
    "tenant_id" TEXT NOT NULL,
    "id" TEXT NOT NULL,
    "display_name" TEXT NOT NULL,
    "metadata" JSONB NOT NULL,
    "created_at" TIMESTAMPTZ(3) NOT NULL DEFAULT CURRENT_TIMESTAMP,
    "updated_at" TIMESTAMPTZ(3) NOT NULL,
    "archived_at" TIMESTAMPTZ(3),

    CONSTRAINT "vaults_pkey" PRIMARY KEY ("tenant_id","id")
);

-- CreateTable
CREATE TABLE "vault_credentials" (
    "tenant_id" TEXT NOT NULL,
    "vault_id" TEXT NOT NULL,
    "id" TEXT NOT NULL,
    "display_name" TEXT,
    "auth" JSONB NOT NULL,
    "metadata" JSONB NOT NULL,
    "sealed_value" TEXT,
    "sealed_refresh_token" TEXT,
    "sealed_client_secret" TEXT,
    "refreshing_until" TIMESTAMPTZ(3),
    "created_at" TIMESTAMPTZ(3) NOT NULL DEFAULT CURRENT_TIMESTAMP,
    "updated_at" TIMESTAMPTZ(3) NOT NULL,
    "archived_at" TIMESTAMPTZ(3),

    CONSTRAINT "vault_credentials_pkey" PRIMARY KEY ("tenant_id","id")
);

-- CreateIndex
CREATE INDEX "vault_credentials_tenant_id_vault_id_id_idx" ON "vault_credentials"("tenant_id", "vault_id", "id");

-- AddForeignKey
ALTER TABLE "vaults" ADD CONSTRAINT "vaults_tenant_id_fkey" FOREIGN KEY ("tenant_id") REFERENCES "tenants"("id") ON DELETE CASCADE ON UPDATE CASCADE;

-- AddForeignKey
ALTER TABLE "vault_credentials" ADD CONSTRAINT "vault_credentials_tenant_id_vault_id_fkey" FOREIGN KEY ("tenant_id", "vault_id") REFERENCES "vaults"("tenant_id", "id") ON DELETE CASCADE ON UPDATE CASCADE;

ALTER TABLE "vault_credentials" ADD CONSTRAINT "archived_holds_no_secret"
  CHECK ("archived_at" IS NULL OR num_nonnulls("sealed_value", "sealed_refresh_token", "sealed_client_secret") = 0);

CALL isolate_tenants('vaults');
CALL isolate_tenants('vault_credentials');
