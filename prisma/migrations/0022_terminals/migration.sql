CREATE TABLE "terminals" (
    "tenant_id" TEXT NOT NULL,
    "session_id" TEXT NOT NULL,
    "id" TEXT NOT NULL,
    "actor" JSONB NOT NULL,
    "read_only" BOOLEAN NOT NULL,
    "alive_until" TIMESTAMPTZ(3) NOT NULL,
    "worker_id" TEXT,
    "shell" JSONB,

    CONSTRAINT "terminals_pkey" PRIMARY KEY ("tenant_id","session_id","id")
);
ALTER TABLE "terminals" ADD CONSTRAINT "terminals_tenant_id_session_id_fkey" FOREIGN KEY ("tenant_id", "session_id") REFERENCES "sessions"("tenant_id", "id") ON DELETE CASCADE ON UPDATE CASCADE;

CALL isolate_tenants('terminals');
