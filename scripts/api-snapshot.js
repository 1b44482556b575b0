// Fails if the API is incompatible with the released one in docs/openapi.json. With --take, overwrites that snapshot.
import { readFileSync, writeFileSync } from 'node:fs';
import { breakingChanges } from './checks/breaking-changes.js';
import { fail } from './toolchain/project.js';
import { setUp } from './toolchain/setup.js';

const SNAPSHOT = new URL('../docs/openapi.json', import.meta.url);

/** Prints one operation per line, so that a diff shows which operations have changed. */
function print({ paths, ...rest }) {
  const lines = Object.entries(paths).map(([path, methods]) => {
    const operations = Object.entries(methods).map(
      ([method, operation]) => `  "${method}":${JSON.stringify(operation)}`,
    );
    return `"${path}":{\n${operations.join(',\n')}}`;
  });
  return `${JSON.stringify(rest).slice(0, -1)},"paths":{\n${lines.join(',\n')}\n}}\n`;
}

setUp();
const { openApiDocument } = await import('../dist/apps/gateway/openapi/document.js');
const current = print(openApiDocument());

if (process.argv.includes('--take')) writeFileSync(SNAPSHOT, current);
else {
  const changes = breakingChanges(JSON.parse(readFileSync(SNAPSHOT, 'utf8')), JSON.parse(current));
  if (changes.length > 0)
    fail(`${changes.join('\n')}\n\nThese break clients of the API in docs/openapi.json. Add to it instead.`);
}
