// Bundles each program with its dependencies, which Node takes over twice as long to load from their thousands of files.
import { relative, resolve } from 'node:path';
import { CHUNKS, entryOf, PROGRAMS } from './toolchain/compile.js';

const isOurs = (path) => ['dist/apps', 'dist/libs'].some((folder) => path.startsWith(`${resolve(folder)}/`));

/**
 * launcher.js can cache only a script, which has no `import.meta`, no `import()` and no top-level `await`. Paddock's modules
 * find files relative to themselves, so each keeps the address that it has in dist/.
 */
const asScript = {
  name: 'as-script',
  transform: {
    filter: { code: /import\.meta|^\s*await /m },
    handler(code, path) {
      if (!isOurs(path)) return null;
      const script = code
        .replaceAll('import.meta', `esm.metaOf(${JSON.stringify(relative(CHUNKS, path))})`)
        // Rolldown handles a literal name. A thread's source, which is in a string and has no such `await`, stays as it is.
        .replaceAll(/await import\((?=\w)/g, 'await esm.import(');
      if (!PROGRAMS.some((name) => path === resolve(entryOf(name)))) return script;
      return script.replace(/^(?:#!.*\n)?((?:import .*\n)+)(.*(?:\n.*)*)/, '$1(async () => {$2})();');
    },
  },
};

export default {
  input: Object.fromEntries(PROGRAMS.map((name) => [name, entryOf(name)])),
  platform: 'node',
  plugins: [asScript],
  // Nest names optional packages that are not installed.
  logLevel: 'silent',
  output: {
    format: 'cjs',
    entryFileNames: '[name].cjs',
    chunkFileNames: '[name]-[hash].cjs',
    postBanner: "(function (module, exports, require, __filename, __dirname, esm) {'use strict';",
    postFooter: '})',
    dynamicImportInCjs: false,
    // V8 keeps each script's source, at two bytes a character if any one of them needs two.
    charset: 'ascii',
    comments: { legal: true, jsdoc: false, annotation: false },
    keepNames: true,
    strictExecutionOrder: true,
  },
};
