-- AlterTable
ALTER TABLE "sessions" ADD COLUMN     "job_host" TEXT,
ADD COLUMN     "running_jobs" INTEGER NOT NULL DEFAULT 0;

-- CreateTable
CREATE TABLE "jobs" (
    "tenant_id" TEXT NOT NULL,
    "session_id" TEXT NOT NULL,
    "id" TEXT NOT NULL,
    "worker_id" TEXT NOT NULL,
    "start" JSONB NOT NULL,
    "ending" JSONB,
    "last_lines" JSONB NOT NULL DEFAULT '[]',
    "first_seq" INTEGER NOT NULL,
    "last_seq" INTEGER NOT NULL,
    "output" TEXT NOT NULL DEFAULT '',
    "truncated" BOOLEAN NOT NULL DEFAULT false,
    "stop_requester" JSONB,
    "started_at" TIMESTAMPTZ(3) NOT NULL,
    "ended_at" TIMESTAMPTZ(3),

    CONSTRAINT "jobs_pkey" PRIMARY KEY ("tenant_id","id")
);

-- CreateIndex
CREATE INDEX "jobs_tenant_id_session_id_id_idx" ON "jobs"("tenant_id", "session_id", "id");

-- AddForeignKey
ALTER TABLE "jobs" ADD CONSTRAINT "jobs_tenant_id_session_id_fkey" FOREIGN KEY ("tenant_id", "session_id") REFERENCES "sessions"("tenant_id", "id") ON DELETE CASCADE ON UPDATE CASCADE;

CREATE INDEX "jobs_running" ON "jobs" ("tenant_id", "id") WHERE "ended_at" IS NULL;

CREATE TRIGGER "ended_once" BEFORE UPDATE ON "jobs" FOR EACH ROW WHEN (OLD."ended_at" IS NOT NULL)
  EXECUTE FUNCTION refuse_change('a job ends once');

CALL isolate_tenants('jobs');
