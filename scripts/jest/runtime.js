import { createRequire, register } from 'node:module';
import { pathToFileURL } from 'node:url';

const require = createRequire(import.meta.url);
const { default: Runtime } = require('jest-runtime');
let filesRun = 0;

process.setSourceMapsEnabled(true);
register('./hooks.js', import.meta.url);

/**
 * Leaves the loading of modules to Node, so that a worker loads and compiles each library once. Jest's own loader does
 * that again for every test file. Modules therefore cannot be mocked.
 */
export default class NativeRuntime extends Runtime {
  /** Jest loads only its test framework this way, which keeps the state of one file and so must be evaluated anew. */
  requireInternalModule(path) {
    delete require.cache[path];
    return require(path);
  }

  /** Jest would point `process.getBuiltinModule` at its own loader. */
  installGetBuiltinModule() {}

  unstable_shouldLoadAsEsm() {
    return true;
  }

  unstable_importModule(path) {
    globalThis.jest = this.requireModuleOrMock(path, '@jest/globals').jest;
    return import(`${pathToFileURL(path).href}?${++filesRun}`);
  }
}
