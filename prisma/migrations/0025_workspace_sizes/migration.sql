CREATE TABLE "workspace_sizes" (
    "tenant_id" TEXT NOT NULL,
    "session_id" TEXT NOT NULL,
    "runner_id" TEXT NOT NULL,
    "kb" BIGINT NOT NULL,

    CONSTRAINT "workspace_sizes_pkey" PRIMARY KEY ("tenant_id","session_id")
);
ALTER TABLE "workspace_sizes" ADD CONSTRAINT "workspace_sizes_tenant_id_session_id_fkey" FOREIGN KEY ("tenant_id", "session_id") REFERENCES "sessions"("tenant_id", "id") ON DELETE CASCADE ON UPDATE CASCADE;
ALTER TABLE "workspace_sizes" ADD CONSTRAINT "workspace_sizes_runner_id_fkey" FOREIGN KEY ("runner_id") REFERENCES "runners"("id") ON DELETE CASCADE ON UPDATE CASCADE;

CALL isolate_tenants('workspace_sizes');
