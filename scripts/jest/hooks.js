// Node's module hooks, through which tests import TypeScript.
import { readFile } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import { transform } from '@swc/core';

const ROOT = new URL('../../', import.meta.url);
const GLOBALS = new URL('globals.js', import.meta.url);
const SWC = {
  jsc: { target: 'es2023', parser: { syntax: 'typescript', decorators: true } },
  sourceMaps: 'inline',
  inlineSourcesContent: false,
  swcrc: false,
};

const isTypeScript = (url) => /^file:.*\.ts(\?|$)/.test(url);

export async function resolve(specifier, context, next) {
  const { parentURL = '' } = context;
  if (!parentURL.startsWith(ROOT.href) || /^(node_modules|dist)\//.test(parentURL.slice(ROOT.href.length))) {
    return next(specifier);
  }
  if (specifier.startsWith('#')) return next(new URL(`libs/${specifier.slice(1)}/index.ts`, ROOT).href);
  // Each test file has a query of its own. Fixtures inherit it and so are evaluated anew, since they may declare hooks.
  const { search } = new URL(parentURL);
  if (specifier === '@jest/globals') return next(GLOBALS.href + search);
  return next(/\.fixture\.[jt]s$/.test(specifier) ? specifier + search : specifier);
}

export async function load(url, context, next) {
  if (!isTypeScript(url)) return next(url);
  const filename = fileURLToPath(url);
  const { code } = await transform(await readFile(filename, 'utf8'), { ...SWC, filename });
  return { format: 'module', source: code, shortCircuit: true };
}
