-- AlterTable
ALTER TABLE "sessions" ADD COLUMN     "lineage" JSONB,
ADD COLUMN     "parent_id" TEXT,
ADD COLUMN     "resources" JSONB NOT NULL DEFAULT '[]',
ADD COLUMN     "vault_ids" TEXT[] NOT NULL DEFAULT ARRAY[]::TEXT[];

DROP INDEX "events_calls";
CREATE INDEX "events_calls" ON "events" ("tenant_id", "id")
  WHERE "type" IN ('agent.tool_use', 'agent.mcp_tool_use', 'agent.custom_tool_use');
