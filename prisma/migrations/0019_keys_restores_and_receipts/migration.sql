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

INSERT INTO "live_mark" ("written_by", "workers") VALUES (pg_current_xact_id()::xid::text, true);

CALL hide_from_tenants('secret_keys');
CALL hide_from_tenants('live_mark');
CALL isolate_tenants('commit_receipts');
