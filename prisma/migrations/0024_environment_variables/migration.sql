ALTER TABLE "environments" ADD COLUMN "variables" JSONB NOT NULL DEFAULT '{}';
