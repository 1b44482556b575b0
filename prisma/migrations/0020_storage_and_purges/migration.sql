ALTER TABLE "purges" DROP CONSTRAINT "purges_pkey",
ADD COLUMN "mounts_only" BOOLEAN NOT NULL DEFAULT false,
ADD CONSTRAINT "purges_pkey" PRIMARY KEY ("tenant_id", "session_id", "pool");

ALTER TABLE "sessions" ADD COLUMN "input_bytes" BIGINT NOT NULL DEFAULT 0;
CREATE INDEX "sessions_with_inputs" ON "sessions" ("tenant_id") WHERE "input_bytes" > 0;

ALTER TABLE "tenants" ADD COLUMN "former_pools" TEXT[] DEFAULT ARRAY[]::TEXT[];

CREATE FUNCTION remember_pool() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  NEW.former_pools := ARRAY(SELECT DISTINCT unnest(OLD.former_pools || coalesce(OLD.quotas ->> 'pool', 'default')));
  RETURN NEW;
END $$;

CREATE TRIGGER "remember_pool" BEFORE UPDATE OF "quotas" ON "tenants" FOR EACH ROW
  WHEN (OLD."quotas" ->> 'pool' IS DISTINCT FROM NEW."quotas" ->> 'pool') EXECUTE FUNCTION remember_pool();

SET LOCAL paddock.all_tenants = 'on';

-- Nothing says where existing tenants have been, so it may be any pool that has workers.
UPDATE "tenants" SET "former_pools" = ARRAY(SELECT DISTINCT "pool" FROM "workers");

UPDATE "sessions" s SET "input_bytes" = inputs.bytes FROM (
  SELECT "tenant_id", "session_id", sum(bytes) AS bytes
  FROM "events", greatest("size", octet_length("private"::text)) bytes
  WHERE "type" IN ('user.message', 'user.custom_tool_result') AND bytes >= 16384 GROUP BY 1, 2
) inputs WHERE s."tenant_id" = inputs."tenant_id" AND s."id" = inputs."session_id";

INSERT INTO "purges" ("tenant_id", "session_id", "tenant_number", "pool", "due_at", "mounts_only")
SELECT DISTINCT t."id", s."id", t."number", unnest(t."former_pools" || coalesce(t."quotas" ->> 'pool', 'default')), now(), true
FROM "sessions" s JOIN "tenants" t ON t."id" = s."tenant_id"
WHERE s."archived_at" IS NOT NULL AND s."resources" @> '[{"type": "file"}]';

SET LOCAL paddock.all_tenants = '';
