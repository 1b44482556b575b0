import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { PrismaPg } from '@prisma/adapter-pg';
import { bindMigrationAwareSqlAdapterFactory } from '@prisma/driver-adapter-utils';
import * as bindings from '@prisma/schema-engine-wasm/schema_engine_bg';
import pg from 'pg';
import { filesUnder, root } from '../toolchain/project.js';

// The engine reads Postgres's catalogue, which has the types "char" and name[]. The adapter supports neither, so this
// maps their ids to those of text and text[].
const TYPE_ALIASES = { 18: 25, 1003: 1009 };

/** Returns the SQL that would make a migrated database match the Prisma schema. It is empty if they already match. */
export async function schemaDifference(databaseUrl, files = readSchema()) {
  const pool = new CataloguePool({ connectionString: databaseUrl });
  try {
    const engine = await startEngine(files, new PrismaPg(pool));
    const { exitCode, stdout } = await engine.diff({
      from: { tag: 'schemaDatasource', files, configDir: root },
      to: { tag: 'schemaDatamodel', files },
      script: true,
      exitCode: true,
      filters: { externalTables: [], externalEnums: [] },
    });
    return exitCode === 0 ? '' : stdout;
  } finally {
    await pool.end();
  }
}

function readSchema() {
  return filesUnder('prisma/schema').map((path) => ({ path, content: readFileSync(join(root, path), 'utf8') }));
}

class CataloguePool extends pg.Pool {
  async query(query) {
    const result = await super.query(query);
    // Prisma cannot express checks and never compares them, and its engine panics on reading their type as text.
    if (result.fields?.some(({ name }) => name === 'constraint_definition')) result.rows = [];
    for (const field of result.fields ?? []) {
      if (field.dataTypeID === 1003) {
        const column = result.fields.indexOf(field);
        for (const row of result.rows) row[column] &&= pg.types.getTypeParser(1009)(row[column]);
      }
      field.dataTypeID = TYPE_ALIASES[field.dataTypeID] ?? field.dataTypeID;
    }
    return result;
  }
}

let loaded;

// The package's own entry imports its .wasm as a module, which Node 20 cannot do.
async function loadEngine() {
  globalThis.PRISMA_WASM_PANIC_REGISTRY = { set_message: (message) => console.error(message) };
  const wasm = readFileSync(join(root, 'node_modules/@prisma/schema-engine-wasm/schema_engine_bg.wasm'));
  const { instance } = await WebAssembly.instantiate(wasm, { './schema_engine_bg.js': bindings });
  bindings.__wbg_set_wasm(instance.exports);
  instance.exports.__wbindgen_start();
}

async function startEngine(files, adapter) {
  await (loaded ??= loadEngine());
  const datamodels = files.map(({ path, content }) => [path, content]);
  return bindings.SchemaEngine.new({ datamodels }, () => {}, bindMigrationAwareSqlAdapterFactory(adapter));
}
