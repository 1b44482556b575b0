// Fails if the API breaks a promise of the released one. With --take, makes the API as it is the released one.
import { readFileSync, writeFileSync } from 'node:fs';
import { breakingChanges } from './breaking-changes.js';
import { fail } from './project.js';
import { setUp } from './setup.js';

const SNAPSHOT = new URL('../docs/openapi.json', import.meta.url);

/** One operation a line, so that a diff shows which have changed. */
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
