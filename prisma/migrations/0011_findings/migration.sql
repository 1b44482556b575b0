-- CreateTable
CREATE TABLE "findings" (
    "tenant_id" TEXT NOT NULL,
    "id" TEXT NOT NULL,
    "fingerprint" TEXT NOT NULL,
    "title" TEXT NOT NULL,
    "description" TEXT NOT NULL,
    "rank" INTEGER NOT NULL,
    "rank_settled" BOOLEAN NOT NULL DEFAULT false,
    "category" TEXT,
    "confidence" DOUBLE PRECISION,
    "remediation" TEXT,
    "target" TEXT,
    "tags" TEXT[],
    "evidence" TEXT[],
    "status" TEXT NOT NULL DEFAULT 'open',
    "occurrences" INTEGER NOT NULL DEFAULT 1,
    "agent_id" TEXT NOT NULL,
    "session_id" TEXT NOT NULL,
    "note" TEXT,
    "triaged_by" JSONB,
    "triaged_at" TIMESTAMPTZ(3),
    "created_at" TIMESTAMPTZ(3) NOT NULL,
    "last_seen_at" TIMESTAMPTZ(3) NOT NULL,

    CONSTRAINT "findings_pkey" PRIMARY KEY ("tenant_id","id")
);

-- CreateTable
CREATE TABLE "finding_reports" (
    "tenant_id" TEXT NOT NULL,
    "id" TEXT NOT NULL,
    "finding_id" TEXT NOT NULL,
    "agent_id" TEXT NOT NULL,
    "session_id" TEXT NOT NULL,
    "tool_use_id" TEXT NOT NULL,
    "claim" JSONB NOT NULL,
    "created_at" TIMESTAMPTZ(3) NOT NULL,

    CONSTRAINT "finding_reports_pkey" PRIMARY KEY ("tenant_id","id")
);

-- CreateIndex
CREATE INDEX "findings_tenant_id_rank_id_idx" ON "findings"("tenant_id", "rank", "id");

-- CreateIndex
CREATE UNIQUE INDEX "findings_tenant_id_fingerprint_key" ON "findings"("tenant_id", "fingerprint");

-- CreateIndex
CREATE INDEX "finding_reports_tenant_id_finding_id_id_idx" ON "finding_reports"("tenant_id", "finding_id", "id");

-- CreateIndex
CREATE INDEX "finding_reports_tenant_id_session_id_idx" ON "finding_reports"("tenant_id", "session_id");

-- AddForeignKey
ALTER TABLE "findings" ADD CONSTRAINT "findings_tenant_id_fkey" FOREIGN KEY ("tenant_id") REFERENCES "tenants"("id") ON DELETE CASCADE ON UPDATE CASCADE;

-- AddForeignKey
ALTER TABLE "finding_reports" ADD CONSTRAINT "finding_reports_tenant_id_finding_id_fkey" FOREIGN KEY ("tenant_id", "finding_id") REFERENCES "findings"("tenant_id", "id") ON DELETE CASCADE ON UPDATE CASCADE;

-- AddForeignKey
ALTER TABLE "finding_reports" ADD CONSTRAINT "finding_reports_tenant_id_session_id_fkey" FOREIGN KEY ("tenant_id", "session_id") REFERENCES "sessions"("tenant_id", "id") ON DELETE CASCADE ON UPDATE CASCADE;

CALL isolate_tenants('findings');
CALL isolate_tenants('finding_reports');
