import { fileURLToPath } from 'node:url';

const libs = fileURLToPath(new URL('../../libs', import.meta.url));

/** Two screens have the YAML editor, which is as large as all else that screens share. */
const EDITOR = /codemirror|@lezer|style-mod|w3c-keyname|crelt|find-cluster-break|screens\/policy\//;

export default {
  envDir: false,
  resolve: { alias: [{ find: /^#(client|protocol)$/, replacement: `${libs}/$1/index.ts` }] },
  // A worker in this format can load a language's grammar when it needs it.
  worker: { format: 'es' },
  build: {
    // The content security policy admits no font or script as a data: URL.
    assetsInlineLimit: 0,
    reportCompressedSize: false,
    chunkSizeWarningLimit: 1000,
    license: { fileName: 'assets/licenses.txt' },
    rolldownOptions: {
      checks: { pluginTimings: false },
      output: {
        // security.ts must run before any schema is made, whichever chunks they land in.
        strictExecutionOrder: true,
        // What screens share would otherwise be a file for each set of screens, and one screen would load over fifty.
        codeSplitting: {
          groups: [
            { name: 'dashboard', tags: ['$initial'] },
            { name: 'shared', minShareCount: 2, test: (id) => !EDITOR.test(id) },
          ],
        },
      },
    },
  },
};
