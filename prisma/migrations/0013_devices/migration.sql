-- CreateTable
CREATE TABLE "devices" (
    "tenant_id" TEXT NOT NULL,
    "id" TEXT NOT NULL,
    "name" TEXT NOT NULL,
    "owner" JSONB NOT NULL,
    "holder_id" TEXT NOT NULL,
    "shared" BOOLEAN NOT NULL,
    "token_hash" TEXT,
    "token_expires_at" TIMESTAMPTZ(3),
    "credential_hash" TEXT,
    "report" JSON,
    "connection_id" TEXT,
    "online_until" TIMESTAMPTZ(3),
    "seen_at" TIMESTAMPTZ(3),
    "created_at" TIMESTAMPTZ(3) NOT NULL DEFAULT CURRENT_TIMESTAMP,
    "revoked_at" TIMESTAMPTZ(3),

    CONSTRAINT "devices_pkey" PRIMARY KEY ("tenant_id","id")
);

-- CreateTable
CREATE TABLE "device_calls" (
    "tenant_id" TEXT NOT NULL,
    "id" TEXT NOT NULL,
    "session_id" TEXT NOT NULL,
    "device_id" TEXT NOT NULL,
    "request" JSON NOT NULL,
    "sent_on" TEXT,
    "expires_at" TIMESTAMPTZ(3) NOT NULL,

    CONSTRAINT "device_calls_pkey" PRIMARY KEY ("tenant_id","id")
);

-- CreateIndex
CREATE UNIQUE INDEX "devices_token_hash_key" ON "devices"("token_hash");

-- CreateIndex
CREATE UNIQUE INDEX "devices_credential_hash_key" ON "devices"("credential_hash");

-- CreateIndex
CREATE INDEX "device_calls_tenant_id_device_id_idx" ON "device_calls"("tenant_id", "device_id");

-- CreateIndex
CREATE INDEX "device_calls_tenant_id_session_id_idx" ON "device_calls"("tenant_id", "session_id");

-- AddForeignKey
ALTER TABLE "devices" ADD CONSTRAINT "devices_tenant_id_fkey" FOREIGN KEY ("tenant_id") REFERENCES "tenants"("id") ON DELETE CASCADE ON UPDATE CASCADE;

-- AddForeignKey
ALTER TABLE "device_calls" ADD CONSTRAINT "device_calls_tenant_id_session_id_fkey" FOREIGN KEY ("tenant_id", "session_id") REFERENCES "sessions"("tenant_id", "id") ON DELETE CASCADE ON UPDATE CASCADE;

-- AddForeignKey
ALTER TABLE "device_calls" ADD CONSTRAINT "device_calls_tenant_id_device_id_fkey" FOREIGN KEY ("tenant_id", "device_id") REFERENCES "devices"("tenant_id", "id") ON DELETE CASCADE ON UPDATE CASCADE;

CREATE UNIQUE INDEX "devices_name" ON "devices" ("tenant_id", "name") WHERE "revoked_at" IS NULL;

CREATE TRIGGER "sent_once" BEFORE UPDATE ON "device_calls" FOR EACH ROW WHEN (OLD."sent_on" IS NOT NULL)
  EXECUTE FUNCTION refuse_change('a call is sent once');

CALL isolate_tenants('devices');
CALL isolate_tenants('device_calls');
