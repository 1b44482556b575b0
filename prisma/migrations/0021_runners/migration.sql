CREATE TABLE "runner_tokens" (
    "id" TEXT NOT NULL,
    "name" TEXT NOT NULL,
    "pool" TEXT NOT NULL,
    "token_hash" TEXT NOT NULL,
    "created_at" TIMESTAMPTZ(3) NOT NULL DEFAULT CURRENT_TIMESTAMP,

    CONSTRAINT "runner_tokens_pkey" PRIMARY KEY ("id")
);
CREATE UNIQUE INDEX "runner_tokens_token_hash_key" ON "runner_tokens"("token_hash");

CREATE TABLE "runners" (
    "id" TEXT NOT NULL,
    "pool" TEXT NOT NULL,
    "name" TEXT NOT NULL,
    "machine" JSONB NOT NULL,
    "boot" TEXT NOT NULL,
    "connection_id" TEXT,
    "gateway_urls" TEXT[],
    "connected_at" TIMESTAMPTZ(3) NOT NULL,
    "online_until" TIMESTAMPTZ(3) NOT NULL,
    "seen_at" TIMESTAMPTZ(3) NOT NULL,
    "lost" BOOLEAN NOT NULL DEFAULT false,
    "draining" BOOLEAN NOT NULL DEFAULT false,
    "disk_full" BOOLEAN NOT NULL DEFAULT false,
    "busy" INTEGER NOT NULL DEFAULT 0,
    "capacity" INTEGER NOT NULL DEFAULT 0,

    CONSTRAINT "runners_pkey" PRIMARY KEY ("id")
);

CREATE TABLE "waiting_commands" (
    "tenant_id" TEXT NOT NULL,
    "session_id" TEXT NOT NULL,
    "id" TEXT NOT NULL,
    "worker_id" TEXT,

    CONSTRAINT "waiting_commands_pkey" PRIMARY KEY ("tenant_id","session_id","id")
);
ALTER TABLE "waiting_commands" ADD CONSTRAINT "waiting_commands_tenant_id_session_id_fkey" FOREIGN KEY ("tenant_id", "session_id") REFERENCES "sessions"("tenant_id", "id") ON DELETE CASCADE ON UPDATE CASCADE;

CREATE TABLE "proxy_authority" (
    "id" TEXT NOT NULL,
    "certificate" TEXT NOT NULL,
    "sealed_key" TEXT NOT NULL,

    CONSTRAINT "proxy_authority_pkey" PRIMARY KEY ("id")
);

CALL isolate_tenants('waiting_commands');
CALL hide_from_tenants('proxy_authority');
CALL hide_from_tenants('runner_tokens');
CREATE POLICY "operator" ON "runner_tokens" USING (current_setting('paddock.tenant', true) = 'operator');

ALTER TABLE "jobs" ADD COLUMN "process_id" TEXT, ADD COLUMN "lines_offset" BIGINT NOT NULL DEFAULT 0;
ALTER TABLE "workers" DROP COLUMN "harnesses";

ALTER TABLE "sessions" RENAME COLUMN "job_host" TO "harness_worker";
ALTER TABLE "sessions" ADD COLUMN "runner_id" TEXT, ADD COLUMN "has_files" BOOLEAN NOT NULL DEFAULT false;

DROP TRIGGER "remember_pool" ON "tenants";
DROP FUNCTION remember_pool;
ALTER TABLE "tenants" DROP COLUMN "former_pools";

SET LOCAL paddock.all_tenants = 'on';

UPDATE "sessions" SET "harness_worker" = NULL WHERE "harness_worker" IS NOT NULL AND "harness_id" IS NULL;

-- These families have folders in a worker's data directory, and wait for the runner that is started on it.
-- Calls and their starts are matched by INTERSECT: a join on a JSON field takes quadratic time in a long session.
WITH started_calls AS MATERIALIZED (
  SELECT "tenant_id", "session_id", "id" FROM "events" WHERE "type" = 'agent.tool_use'
    AND ("body" ->> 'name' IN ('bash', 'write', 'edit')
      OR "body" ->> 'name' = 'monitor' AND "body" -> 'input' ->> 'command' IS NOT NULL)
  INTERSECT SELECT "tenant_id", "session_id", "body" ->> 'tool_use_id' FROM "events" WHERE "type" = 'tool.started'
), with_files AS (
  SELECT "tenant_id", "session_id" FROM started_calls
  UNION SELECT "tenant_id", "session_id" FROM "events" WHERE "type" = 'harness.started'
  UNION (
    SELECT "tenant_id", "session_id" FROM "events" WHERE "type" = 'turn.prepared'
    INTERSECT SELECT "tenant_id", "id" FROM "sessions" WHERE "resources" @> '[{"type": "github_repository"}]')
)
UPDATE "sessions" root SET "has_files" = true FROM (
  SELECT DISTINCT s."tenant_id", coalesce(s."lineage" ->> 'rootId', s."id") AS "id"
  FROM with_files f JOIN "sessions" s ON (s."tenant_id", s."id") = (f."tenant_id", f."session_id")
  WHERE s."lineage" ->> 'device' IS NULL
) used WHERE root."tenant_id" = used."tenant_id" AND root."id" = used."id";

DELETE FROM "purges" p USING "purges" other
WHERE (other."tenant_id", other."session_id") = (p."tenant_id", p."session_id")
  AND (other."mounts_only", other."pool") < (p."mounts_only", p."pool");

SET LOCAL paddock.all_tenants = '';

ALTER TABLE "purges" DROP CONSTRAINT "purges_pkey", DROP COLUMN "pool", ADD COLUMN "runner_id" TEXT,
ADD CONSTRAINT "purges_pkey" PRIMARY KEY ("tenant_id", "session_id");

CREATE INDEX "sessions_on_runners" ON "sessions" ("runner_id") WHERE "has_files";
