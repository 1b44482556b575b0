-- AlterTable
ALTER TABLE "sessions" ADD COLUMN     "owed_call_id" TEXT;

-- CreateIndex
CREATE INDEX "sessions_tenant_id_parent_id_idx" ON "sessions"("tenant_id", "parent_id");

-- AddForeignKey
ALTER TABLE "sessions" ADD CONSTRAINT "sessions_tenant_id_parent_id_fkey" FOREIGN KEY ("tenant_id", "parent_id") REFERENCES "sessions"("tenant_id", "id") ON DELETE CASCADE ON UPDATE CASCADE;
