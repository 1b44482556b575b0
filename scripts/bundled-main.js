// The main.js of each program in dist/for-tests. Node 20 has no compile cache, so this keeps V8's beside each chunk.
import { existsSync, readFileSync, renameSync, statSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { basename, dirname } from 'node:path';
import { fileURLToPath } from 'node:url';
import { cachedDataVersionTag, setFlagsFromString } from 'node:v8';
import { Script } from 'node:vm';

/** Optimising Prisma's query compiler takes longer than a test's server spends in it. */
const PLAIN_WASM = '--no-wasm-tier-up --no-wasm-dynamic-tiering';
/** By then a server has compiled what it needs to start and to answer. */
const WARM_MS = 5000;

const require = createRequire(import.meta.url);
const chunks = new URL('../chunks/', import.meta.url);
const modules = new Map();
const uncached = new Map();
const metaOf = (path) => ({ url: new URL(path, chunks).href, resolve: (name) => import.meta.resolve(name) });

function load(name) {
  if (!name.startsWith('./')) return require(name);
  const filename = fileURLToPath(new URL(name, chunks));
  if (!modules.has(filename)) {
    // V8 checks only the source's length, so the name must tell one build from the next.
    const cache = `${filename}.${statSync(filename).mtimeMs}.${cachedDataVersionTag()}`;
    const cachedData = existsSync(cache) ? readFileSync(cache) : undefined;
    const script = new Script(readFileSync(filename, 'utf8'), { filename, cachedData });
    if (!cachedData) uncached.set(cache, script);
    const module = { exports: {} };
    modules.set(filename, module);
    script.runInThisContext()(module, module.exports, load, filename, dirname(filename), metaOf);
  }
  return modules.get(filename).exports;
}

function saveCaches() {
  for (const [cache, script] of uncached) {
    if (existsSync(cache)) continue;
    writeFileSync(`${cache}.${process.pid}`, script.createCachedData());
    renameSync(`${cache}.${process.pid}`, cache);
  }
}

/**
 * A password's hash takes a third of a CPU-second, and the tests make hundreds. This one is cheap, but still slow enough
 * for requests to race.
 */
function cheapenScrypt() {
  const crypto = require('node:crypto');
  const { scrypt } = crypto;
  crypto.scrypt = (password, salt, length, _cost, done) =>
    setTimeout(scrypt, 20, password, salt, length, { N: 2 }, done);
}

if (process.env.CHEAP_SCRYPT) cheapenScrypt();
const program = basename(dirname(fileURLToPath(import.meta.url)));
if (program !== 'cli') setFlagsFromString(PLAIN_WASM);
load(`./${program}.cjs`);
setTimeout(saveCaches, WARM_MS).unref();
process.on('exit', saveCaches);
