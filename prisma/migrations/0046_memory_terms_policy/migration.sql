-- The rule stays that of isolate_tenants. A search reads tens of thousands of these rows, and a subquery makes Postgres
-- look each setting up once for a scan, where it would otherwise do so for every row.
ALTER POLICY own_rows ON "memory_terms" USING (
  "tenant_id" = (SELECT current_setting('paddock.tenant', true))
  OR (SELECT current_setting('paddock.all_tenants', true) = 'on')
);
