import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { parseCookie } from 'cookie';
import { chromium, type Browser, type BrowserContext } from 'playwright-core';
import { findProgram } from '#cluster';
import { scratchDirectory } from '#testing';

export const SIZES = { desktop: { width: 1280, height: 800 }, phone: { width: 390, height: 844 } };

const QUIET = ['--disable-gpu', '--disable-quic', '--disable-background-networking', '--disable-component-update'];
const LOOPBACK_ONLY =
  '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost, EXCLUDE *.localhost';
/** One renderer serves a page from load to load, and so keeps its compiled scripts. That halves the cost of a load. */
const KEEP_RENDERER = '--process-per-site';
/** A page lives for seconds, which is too short for V8's optimiser and an eager garbage collector to pay off. */
const V8_FLAGS = '--js-flags=--no-opt,--no-maglev,--no-flush-bytecode,--single-threaded-gc,--min-semi-space-size=64';

/** Builds the dashboard, and starts a Chromium that can reach only loopback. */
export async function launchChromium(): Promise<Browser> {
  // The full browser draws a toolbar for every page, even with no screen.
  const executablePath = findProgram('chromium-headless-shell') ?? findProgram('chromium');
  if (!executablePath) throw new Error('Chromium is not installed. `npm test` installs it.');
  const env = { PATH: process.env.PATH ?? '', HOME: scratchDirectory() };
  await promisify(execFile)(process.execPath, ['scripts/build.js', 'dashboard'], { env });
  const args = [...QUIET, LOOPBACK_ONLY, KEEP_RENDERER, V8_FLAGS, '--font-render-hinting=none'];
  return chromium.launch({ executablePath, env, args });
}

export const addCookies = (context: BrowserContext, url: string, header = ''): Promise<void> =>
  context.addCookies(Object.entries(parseCookie(header)).map(([name, value = '']) => ({ name, value, url })));
