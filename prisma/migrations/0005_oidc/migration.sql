-- AlterTable
ALTER TABLE "people" ADD COLUMN "issuer" TEXT,
ADD COLUMN "realm" TEXT,
ADD COLUMN "subject" TEXT,
ALTER COLUMN "password_hash" DROP NOT NULL;

-- AlterTable
ALTER TABLE "logins" ADD COLUMN "connection_id" TEXT,
ADD COLUMN "tenant_id" TEXT;

-- CreateTable
CREATE TABLE "oidc_connections" (
    "tenant_id" TEXT NOT NULL,
    "id" TEXT NOT NULL,
    "name" TEXT NOT NULL,
    "issuer" TEXT NOT NULL,
    "client_id" TEXT NOT NULL,
    "sealed_secret" TEXT NOT NULL,
    "auto_join" JSONB,
    "created_at" TIMESTAMPTZ(3) NOT NULL DEFAULT CURRENT_TIMESTAMP,

    CONSTRAINT "oidc_connections_pkey" PRIMARY KEY ("tenant_id","id")
);

-- CreateIndex
CREATE UNIQUE INDEX "oidc_connections_tenant_id_key" ON "oidc_connections"("tenant_id");

-- CreateIndex
CREATE UNIQUE INDEX "oidc_connections_id_key" ON "oidc_connections"("id");

-- CreateIndex
CREATE UNIQUE INDEX "people_realm_issuer_subject_key" ON "people"("realm", "issuer", "subject");

-- AddForeignKey
ALTER TABLE "logins" ADD CONSTRAINT "logins_tenant_id_connection_id_fkey" FOREIGN KEY ("tenant_id", "connection_id") REFERENCES "oidc_connections"("tenant_id", "id") ON DELETE CASCADE ON UPDATE CASCADE;

-- AddForeignKey
ALTER TABLE "oidc_connections" ADD CONSTRAINT "oidc_connections_tenant_id_fkey" FOREIGN KEY ("tenant_id") REFERENCES "tenants"("id") ON DELETE CASCADE ON UPDATE CASCADE;

-- A person has a password or an issuer, never both, so neither can open the other's tenants.
ALTER TABLE "people" ADD CONSTRAINT "people_one_proof" CHECK (
  num_nulls("realm", "issuer", "subject") = CASE WHEN "password_hash" IS NULL THEN 0 ELSE 3 END
);

CALL isolate_tenants('oidc_connections');
