CREATE TABLE "previews" (
    "hash" TEXT NOT NULL,
    "tenant_id" TEXT NOT NULL,
    "session_id" TEXT NOT NULL,
    "port" INTEGER NOT NULL,
    "credential" JSONB NOT NULL,
    "expires_at" TIMESTAMPTZ(3) NOT NULL,

    CONSTRAINT "previews_pkey" PRIMARY KEY ("hash")
);
CREATE INDEX "previews_tenant_id_session_id_idx" ON "previews"("tenant_id", "session_id");
ALTER TABLE "previews" ADD CONSTRAINT "previews_tenant_id_session_id_fkey" FOREIGN KEY ("tenant_id", "session_id") REFERENCES "sessions"("tenant_id", "id") ON DELETE CASCADE ON UPDATE CASCADE;

CALL isolate_tenants('previews');
