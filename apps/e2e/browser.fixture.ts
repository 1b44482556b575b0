import { execFile } from 'node:child_process';
import { readFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, afterEach, beforeAll, expect } from '@jest/globals';
import { parseCookie } from 'cookie';
import { chromium, type Browser, type BrowserContextOptions, type Page } from 'playwright-core';
import { findProgram } from '#cluster';
import type { Role } from '#protocol';
import { addMember, scratchDirectory, type Stack, type Tab, type TestTenant } from '#testing';

const SIZES = { desktop: { width: 1280, height: 800 }, phone: { width: 390, height: 844 } };

const QUIET = ['--disable-gpu', '--disable-quic', '--disable-background-networking', '--disable-component-update'];
const LOOPBACK_ONLY = '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost';

const REPORT_VIOLATIONS = `addEventListener('securitypolicyviolation', (event) =>
  console.error('Content security policy: ' + event.violatedDirective + ' refused ' + event.blockedURI))`;

/** Chromium logs each refusal by the API, though the page expects and handles them. */
const REFUSAL = /^Failed to load resource: the server responded with a status of 4\d\d .* at http:\/\/[^/]+\/v1\//;

type Visit = BrowserContextOptions & { path?: string };

/** One Chromium for the tests of a file. Each page has cookies of its own, as on another machine, and ends with its test. */
export function useBrowser(stack: Stack) {
  let browser: Browser | undefined;
  let trouble: string[] = [];
  let tolerated = [REFUSAL];

  beforeAll(async () => {
    const executablePath = findProgram('chromium');
    if (!executablePath) throw new Error('Chromium is not installed. `npm test` installs it.');
    const env = { PATH: process.env.PATH ?? '', HOME: scratchDirectory() };
    await promisify(execFile)(process.execPath, ['scripts/build.js', 'dashboard'], { env });
    browser = await chromium.launch({
      executablePath,
      env,
      args: [...QUIET, LOOPBACK_ONLY, '--font-render-hinting=none'],
    });
  }, 180_000);
  afterEach(async () => {
    const unexpected = trouble.filter((line) => !tolerated.some((pattern) => pattern.test(line)));
    await Promise.all(browser?.contexts().map((context) => context.close()) ?? []);
    [trouble, tolerated] = [[], [REFUSAL]];
    expect(unexpected).toEqual([]);
  });
  afterAll(() => browser?.close());

  async function visit(url: string, options: BrowserContextOptions, cookie = ''): Promise<Page> {
    if (!browser) throw new Error('The browser did not start');
    const baseURL = stack.gateway.url;
    const context = await browser.newContext({ baseURL, viewport: SIZES.desktop, reducedMotion: 'reduce', ...options });
    context.setDefaultTimeout(30_000);
    context.on('weberror', (failure) => trouble.push(`Uncaught: ${failure.error().stack}`));
    context.on('console', (line) => {
      if (line.type() === 'error') trouble.push(`${line.text()} at ${line.location().url}`);
    });
    context.on('request', (request) => {
      if (new URL(request.url()).origin !== baseURL) trouble.push(`A request left the gateway: ${request.url()}`);
    });
    await context.addInitScript(REPORT_VIOLATIONS);
    const cookies = Object.entries(parseCookie(cookie));
    await context.addCookies(cookies.map(([name, value = '']) => ({ name, value, url: baseURL })));
    const page = await context.newPage();
    await page.goto(url);
    return page;
  }

  const as = (member: Tab, { path = '/', ...options }: Visit = {}) => visit(path, options, member.headers.cookie);

  return {
    /** With nobody signed in. */
    open: (url: string, options: BrowserContextOptions = {}) => visit(url, options),
    /** As a member from `addMember`. */
    as,
    /** As a new member with this role. */
    signedIn: async (tenant: TestTenant, role: Role, options?: Visit) => as(await addMember(tenant, role), options),
    /** For the rest of this test, such errors and requests do not fail it. */
    tolerate: (pattern: RegExp) => void tolerated.push(pattern),
  };
}

const SERIOUS_VIOLATIONS = `axe.run({ resultTypes: ['violations'] }).then(({ violations }) => violations
  .filter(({ impact }) => impact === 'serious' || impact === 'critical')
  .flatMap(({ id, nodes }) => nodes.map((node) => id + ': ' + node.html + ' ' + node.failureSummary)))`;

const AT_REST = `document.fonts.ready.then(() => Promise.allSettled(document.getAnimations()
  .filter(({ effect }) => effect.getComputedTiming().endTime < Infinity).map(({ finished }) => finished))).then(() => {})`;

/**
 * Axe must find nothing serious in light or in dark, and the page must fit a phone's width.
 * @param name Of the screenshots that are saved if SCREENSHOTS names a folder.
 */
export async function expectAccessible(page: Page, name: string): Promise<void> {
  const folder = process.env.SCREENSHOTS;
  const before = page.viewportSize();
  await page.evaluate(await readFile(createRequire(import.meta.url).resolve('axe-core/axe.min.js'), 'utf8'));
  for (const colorScheme of ['dark', 'light'] as const) {
    await page.emulateMedia({ colorScheme });
    await page.locator(`html[data-mantine-color-scheme=${colorScheme}]`).waitFor({ state: 'attached' });
    for (const size of ['phone', 'desktop'] as const) {
      await page.setViewportSize(SIZES[size]);
      await page.evaluate(AT_REST);
      if (folder) await page.screenshot({ path: join(folder, `${name}-${size}-${colorScheme}.png`), fullPage: true });
    }
    expect(await page.evaluate(SERIOUS_VIOLATIONS)).toEqual([]);
  }
  await page.setViewportSize(SIZES.phone);
  await page.waitForFunction('document.documentElement.scrollWidth <= innerWidth');
  if (before) await page.setViewportSize(before);
}
