ALTER TABLE "environments" ADD COLUMN "image" TEXT;

-- The sessions that exist stay on their runners' own systems.
ALTER TABLE "sessions" ADD COLUMN "image" JSONB DEFAULT 'null';
ALTER TABLE "sessions" ALTER COLUMN "image" DROP DEFAULT;
