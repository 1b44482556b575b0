import { readdirSync, readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

const store = fileURLToPath(new URL('..', import.meta.url));

test('only files named *cross-tenant.ts, and the database itself, lift the tenant scope', () => {
  const lifting = readdirSync(store, { recursive: true })
    .filter((path) => /(?<!\.test)\.ts$/.test(path) && !path.startsWith('generated'))
    .filter((path) => /'all tenants'|all_tenants|extends CrossTenant/.test(readFileSync(store + path, 'utf8')));
  expect(lifting.filter((path) => !path.endsWith('cross-tenant.ts'))).toEqual(['postgres/database.ts']);
});
