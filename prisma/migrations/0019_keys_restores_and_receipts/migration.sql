-- CreateTable
CREATE TABLE "secret_keys" (
    "id" TEXT NOT NULL,

    CONSTRAINT "secret_keys_pkey" PRIMARY KEY ("id")
);

-- CreateTable
CREATE TABLE "live_mark" (
    "written_by" TEXT NOT NULL,
    "workers" BOOLEAN NOT NULL,

    CONSTRAINT "live_mark_pkey" PRIMARY KEY ("written_by")
);

-- CreateTable
CREATE TABLE "commit_receipts" (
    "id" TEXT NOT NULL,
    "tenant_id" TEXT NOT NULL,
    "committed" BOOLEAN NOT NULL,
    "created_at" TIMESTAMPTZ(3) NOT NULL DEFAULT CURRENT_TIMESTAMP,

    CONSTRAINT "commit_receipts_pkey" PRIMARY KEY ("id")
);

-- A dump of 0.1.0 has no mark, but it shows too. Each migration had a transaction of its own, and loading a dump writes a
-- whole table in one. If the database has been used since, its events or its audit entries are from several again.
SET LOCAL paddock.all_tenants = 'on';
INSERT INTO "live_mark" ("written_by", "workers")
SELECT pg_current_xact_id()::xid::text, true
WHERE (SELECT count(DISTINCT xmin::text) FROM "_prisma_migrations" WHERE "migration_name" < '0003') <> 1
  OR EXISTS (SELECT FROM "events" WHERE xmin <> (SELECT xmin FROM "events" LIMIT 1))
  OR EXISTS (SELECT FROM "audit_entries" WHERE xmin <> (SELECT xmin FROM "audit_entries" LIMIT 1));

CALL hide_from_tenants('secret_keys');
CALL hide_from_tenants('live_mark');
CALL isolate_tenants('commit_receipts');
