-- CreateTable
CREATE TABLE "memory_stores" (
    "tenant_id" TEXT NOT NULL,
    "id" TEXT NOT NULL,
    "number" SERIAL NOT NULL,
    "agent_id" TEXT,
    "name" TEXT NOT NULL,
    "description" TEXT NOT NULL,
    "metadata" JSONB NOT NULL,
    "memory_count" INTEGER NOT NULL DEFAULT 0,
    "created_at" TIMESTAMPTZ(3) NOT NULL DEFAULT CURRENT_TIMESTAMP,
    "updated_at" TIMESTAMPTZ(3) NOT NULL DEFAULT CURRENT_TIMESTAMP,
    "archived_at" TIMESTAMPTZ(3),

    CONSTRAINT "memory_stores_pkey" PRIMARY KEY ("tenant_id","id")
);

-- CreateTable
CREATE TABLE "memories" (
    "tenant_id" TEXT NOT NULL,
    "id" TEXT NOT NULL,
    "number" BIGSERIAL NOT NULL,
    "store_id" TEXT NOT NULL,
    "version_id" TEXT NOT NULL,
    "path" TEXT COLLATE "C" NOT NULL,
    "content" TEXT NOT NULL,
    "sha256" TEXT NOT NULL,
    "bytes" INTEGER NOT NULL,
    "words" tsvector,
    "created_at" TIMESTAMPTZ(3) NOT NULL,
    "updated_at" TIMESTAMPTZ(3) NOT NULL,

    CONSTRAINT "memories_pkey" PRIMARY KEY ("tenant_id","id")
);

-- CreateTable
CREATE TABLE "memory_versions" (
    "tenant_id" TEXT NOT NULL,
    "id" TEXT NOT NULL,
    "number" BIGSERIAL NOT NULL,
    "store_id" TEXT NOT NULL,
    "memory_id" TEXT NOT NULL,
    "operation" TEXT NOT NULL,
    "path" TEXT,
    "content" TEXT,
    "sha256" TEXT,
    "bytes" INTEGER,
    "created_by" JSONB NOT NULL,
    "created_at" TIMESTAMPTZ(3) NOT NULL,
    "redacted_by" JSONB,
    "redacted_at" TIMESTAMPTZ(3),

    CONSTRAINT "memory_versions_pkey" PRIMARY KEY ("tenant_id","id")
);

-- CreateTable
CREATE TABLE "memory_terms" (
    "tenant_id" TEXT NOT NULL,
    "store" INTEGER NOT NULL,
    "term" TEXT COLLATE "C" NOT NULL,
    "memory" BIGINT NOT NULL,

    CONSTRAINT "memory_terms_pkey" PRIMARY KEY ("tenant_id","store","term","memory")
);

-- CreateIndex
CREATE UNIQUE INDEX "memory_stores_tenant_id_number_key" ON "memory_stores"("tenant_id", "number");

-- CreateIndex
CREATE UNIQUE INDEX "memory_stores_tenant_id_agent_id_key" ON "memory_stores"("tenant_id", "agent_id");

-- CreateIndex
CREATE UNIQUE INDEX "memories_tenant_id_number_key" ON "memories"("tenant_id", "number");

-- CreateIndex
CREATE UNIQUE INDEX "memories_tenant_id_store_id_path_key" ON "memories"("tenant_id", "store_id", "path");

-- CreateIndex
CREATE INDEX "memory_versions_tenant_id_store_id_number_idx" ON "memory_versions"("tenant_id", "store_id", "number");

-- CreateIndex
CREATE INDEX "memory_versions_tenant_id_memory_id_number_idx" ON "memory_versions"("tenant_id", "memory_id", "number");

-- AddForeignKey
ALTER TABLE "memory_stores" ADD CONSTRAINT "memory_stores_tenant_id_fkey" FOREIGN KEY ("tenant_id") REFERENCES "tenants"("id") ON DELETE CASCADE ON UPDATE CASCADE;

-- AddForeignKey
ALTER TABLE "memories" ADD CONSTRAINT "memories_tenant_id_store_id_fkey" FOREIGN KEY ("tenant_id", "store_id") REFERENCES "memory_stores"("tenant_id", "id") ON DELETE CASCADE ON UPDATE CASCADE;

-- AddForeignKey
ALTER TABLE "memory_versions" ADD CONSTRAINT "memory_versions_tenant_id_store_id_fkey" FOREIGN KEY ("tenant_id", "store_id") REFERENCES "memory_stores"("tenant_id", "id") ON DELETE CASCADE ON UPDATE CASCADE;

-- AddForeignKey
ALTER TABLE "memory_terms" ADD CONSTRAINT "memory_terms_tenant_id_store_fkey" FOREIGN KEY ("tenant_id", "store") REFERENCES "memory_stores"("tenant_id", "number") ON DELETE CASCADE ON UPDATE CASCADE;

-- Postgres would keep a path, an address or a host name as one word, and drop whatever looks like a tag. Chinese and
-- Japanese have no spaces, so each of their characters counts as a word.
CREATE FUNCTION memory_words(source text) RETURNS tsvector LANGUAGE sql IMMUTABLE STRICT AS $$
  SELECT to_tsvector('english', regexp_replace(
    regexp_replace(source, '[/\\_:@<>&~-]|\.(?!\d)', ' ', 'g'), '[\u3040-\u30ff\u3400-\u9fff]', ' \& ', 'g'))
$$;

-- It runs as the writer, so row-level security binds it too.
CREATE FUNCTION index_memory() RETURNS trigger LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  store_number integer;
  old_terms text[] := coalesce(tsvector_to_array(OLD.words), '{}');
  new_terms text[];
BEGIN
  SELECT number INTO store_number FROM memory_stores
  WHERE tenant_id = coalesce(NEW.tenant_id, OLD.tenant_id) AND id = coalesce(NEW.store_id, OLD.store_id);
  IF TG_OP <> 'DELETE' THEN
    NEW.words := memory_words(regexp_replace(NEW.path, '\.(md|txt)$', '') || ' ' || NEW.content);
    new_terms := tsvector_to_array(NEW.words);
    INSERT INTO memory_terms (tenant_id, store, term, memory)
    SELECT NEW.tenant_id, store_number, added, NEW.number
    FROM (SELECT unnest(new_terms) EXCEPT SELECT unnest(old_terms)) terms (added);
  END IF;
  IF TG_OP <> 'INSERT' THEN
    DELETE FROM memory_terms WHERE tenant_id = OLD.tenant_id AND store = store_number AND memory = OLD.number
      AND term = ANY (ARRAY(SELECT unnest(old_terms) EXCEPT SELECT unnest(new_terms)));
  END IF;
  RETURN coalesce(NEW, OLD);
END $$;

-- A cascade from a store takes its terms by their own foreign key.
CREATE TRIGGER "indexed" BEFORE INSERT OR UPDATE OF "path", "content" OR DELETE ON "memories"
  FOR EACH ROW WHEN (pg_trigger_depth() = 0) EXECUTE FUNCTION index_memory();

CREATE TRIGGER "only_redacted" BEFORE UPDATE ON "memory_versions"
  FOR EACH ROW WHEN (OLD."redacted_at" IS NOT NULL OR NEW."redacted_at" IS NULL)
  EXECUTE FUNCTION refuse_change('a version can only be redacted, once');

CALL isolate_tenants('memory_stores');
CALL isolate_tenants('memories');
CALL isolate_tenants('memory_versions');
CALL isolate_tenants('memory_terms');
