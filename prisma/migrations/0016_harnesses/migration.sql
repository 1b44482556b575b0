ALTER TABLE "sessions" ADD COLUMN "harness_id" TEXT;
ALTER TABLE "workers" ADD COLUMN "harnesses" JSONB NOT NULL DEFAULT '[]';

CREATE INDEX "sessions_with_harnesses" ON "sessions" ("job_host") WHERE "harness_id" IS NOT NULL;
