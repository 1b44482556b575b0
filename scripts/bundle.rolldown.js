// Bundles each program with its dependencies, which Node takes over twice as long to load from their thousands of files.
import { relative, resolve } from 'node:path';
import { CHUNKS, entryOf, PROGRAMS } from './toolchain/compile.js';

const isOurs = (path) => ['dist/apps/', 'dist/libs/'].some((folder) => path.startsWith(`${resolve(folder)}/`));

/** Paddock's modules find files relative to themselves, so each keeps the address that it has in dist/. */
const keepOwnUrl = {
  name: 'keep-own-url',
  transform: {
    filter: { code: 'import.meta.url' },
    handler(code, path) {
      const url = `new URL(${JSON.stringify(relative(CHUNKS, path))}, import.meta.url).href`;
      return isOurs(path) ? code.replaceAll('import.meta.url', url) : null;
    },
  },
};

export default {
  input: Object.fromEntries(PROGRAMS.map((name) => [name, entryOf(name)])),
  platform: 'node',
  plugins: [keepOwnUrl],
  // Nest names optional packages that are not installed.
  logLevel: 'silent',
  output: {
    format: 'esm',
    comments: { legal: true, jsdoc: false, annotation: false },
    keepNames: true,
    strictExecutionOrder: true,
  },
};
