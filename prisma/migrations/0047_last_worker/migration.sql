ALTER TABLE "sessions" ADD COLUMN "last_worker" TEXT;
