-- AlterTable
ALTER TABLE "providers" ADD COLUMN     "body_names" JSONB NOT NULL DEFAULT '[]',
ADD COLUMN     "credentials_type" TEXT,
ADD COLUMN     "header_names" JSONB NOT NULL DEFAULT '[]',
ADD COLUMN     "listing_due_at" TIMESTAMPTZ(3) NOT NULL DEFAULT CURRENT_TIMESTAMP,
ADD COLUMN     "reported" JSONB NOT NULL DEFAULT '{}',
ADD COLUMN     "sealed_body" TEXT,
ADD COLUMN     "sealed_credentials" TEXT,
ADD COLUMN     "sealed_headers" TEXT;
