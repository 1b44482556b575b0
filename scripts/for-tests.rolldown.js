import { readFileSync } from 'node:fs';
import { relative } from 'node:path';

const PROGRAMS = ['gateway', 'worker', 'runner', 'cli'];

/** V8 keeps the compiled functions only of a script, which has neither `import.meta` nor a top-level `await`. */
const asScript = {
  name: 'as-script',
  transform: {
    filter: { id: /\/dist\/(apps|libs)\//, code: /import\.meta|^\s*await /m },
    handler(code, id) {
      // An app believes that it is in dist/for-tests, so that `paddock start` finds the bundled servers.
      const place = relative('dist/for-tests/chunks', id.replace('/dist/apps/', '/dist/for-tests/'));
      const script = code.replaceAll('import.meta', `metaOf(${JSON.stringify(place)})`);
      if (!id.endsWith('/main.js')) return script;
      return script.replace(/^(?:#!.*\n)?((?:import .*\n)+)(.*(?:\n.*)*)/, '$1(async () => {$2})();');
    },
  },
  buildStart() {
    const source = readFileSync('scripts/bundled-main.js');
    for (const name of PROGRAMS) this.emitFile({ type: 'asset', fileName: `${name}/main.js`, source });
  },
};

export default {
  input: Object.fromEntries(PROGRAMS.map((name) => [name, `dist/apps/${name}/main.js`])),
  platform: 'node',
  plugins: [asScript],
  // Nest names optional packages that are not installed.
  logLevel: 'silent',
  output: {
    dir: 'dist/for-tests',
    format: 'cjs',
    entryFileNames: 'chunks/[name].cjs',
    chunkFileNames: 'chunks/[name]-[hash].cjs',
    postBanner: "(function (module, exports, require, __filename, __dirname, metaOf) {'use strict';",
    postFooter: '})',
    dynamicImportInCjs: false,
    comments: false,
    keepNames: true,
    strictExecutionOrder: true,
    cleanDir: true,
  },
};
