import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { parseCookie } from 'cookie';
import { chromium, type Browser, type BrowserContext } from 'playwright-core';
import { findProgram } from '#cluster';
import { scratchDirectory } from '#testing';

export const SIZES = { desktop: { width: 1280, height: 800 }, phone: { width: 390, height: 844 } };

const QUIET = ['--disable-gpu', '--disable-quic', '--disable-background-networking', '--disable-component-update'];
const LOOPBACK_ONLY = '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost';

/** Builds the dashboard first. */
export async function launchChromium(): Promise<Browser> {
  // The full browser draws a toolbar for every page, even with no screen.
  const executablePath = findProgram('chromium-headless-shell') ?? findProgram('chromium');
  if (!executablePath) throw new Error('Chromium is not installed. `npm test` installs it.');
  const env = { PATH: process.env.PATH ?? '', HOME: scratchDirectory() };
  await promisify(execFile)(process.execPath, ['scripts/build.js', 'dashboard'], { env });
  return chromium.launch({ executablePath, env, args: [...QUIET, LOOPBACK_ONLY, '--font-render-hinting=none'] });
}

export const addCookies = (context: BrowserContext, url: string, header = ''): Promise<void> =>
  context.addCookies(Object.entries(parseCookie(header)).map(([name, value = '']) => ({ name, value, url })));
