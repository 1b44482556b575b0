// The main.js of each program in dist/apps. It loads the program's chunks, and keeps V8's compiled code beside each,
// which saves half a second at the next start. Node 20 has no compile cache of its own.
import { chmodSync, existsSync, readFileSync, renameSync, statSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { basename, dirname } from 'node:path';
import { fileURLToPath } from 'node:url';
import { cachedDataVersionTag, setFlagsFromString } from 'node:v8';
import { Script } from 'node:vm';

/** By then a server has compiled what it needs to start and to answer. */
const WARM_MS = 5000;

const require = createRequire(import.meta.url);
const chunks = new URL('../../chunks/', import.meta.url);
const modules = new Map();
const uncached = new Map();

/** What a chunk has in place of `import.meta` and `import()`. */
const esm = {
  metaOf: (path) => ({ url: new URL(path, chunks).href, resolve: (name) => import.meta.resolve(name) }),
  import: (url) => import(url),
};

function load(name) {
  if (!name.startsWith('./')) return require(name);
  const filename = fileURLToPath(new URL(name, chunks));
  if (!modules.has(filename)) {
    // V8 checks only the source's length, so the name must tell one build from the next.
    const cache = `${filename}.${statSync(filename).mtimeMs}.${cachedDataVersionTag()}.cache`;
    const cachedData = existsSync(cache) ? readFileSync(cache) : undefined;
    const script = new Script(readFileSync(filename, 'utf8'), { filename, cachedData });
    if (!cachedData) uncached.set(cache, script);
    const module = { exports: {} };
    modules.set(filename, module);
    script.runInThisContext()(module, module.exports, load, filename, dirname(filename), esm);
  }
  return modules.get(filename).exports;
}

function saveCaches() {
  try {
    for (const [cache, script] of uncached) {
      if (existsSync(cache)) continue;
      const unfinished = `${cache}.${process.pid}.cache`;
      // V8 does not notice a cache that a power cut has damaged.
      writeFileSync(unfinished, script.createCachedData(), { flush: true });
      chmodSync(unfinished, 0o644);
      renameSync(unfinished, cache);
    }
  } catch {
    // A program that may not write to its installation goes without.
  }
  uncached.clear();
}

// By default V8 lets a busy heap grow to four times its live size. A quiet one gets so little room that the buffers of a
// restore cause a full collection every 20 MB. A flag must be set before anything is compiled, or the caches do not fit.
setFlagsFromString('--heap-growing-percent=75');
load(`./${basename(dirname(fileURLToPath(import.meta.url)))}.cjs`);
setTimeout(saveCaches, WARM_MS).unref();
process.on('exit', saveCaches);
