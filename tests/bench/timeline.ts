import type { Browser, Page } from 'playwright-core';
import { addMember, bash, says, thinks, type Stack, type TestSession } from '#testing';
import { addCookies, launchChromium, SIZES } from '../dashboard/chromium.fixture.ts';
import { appendNotices } from '../fixtures/faults.fixture.ts';
import { median, percentile, type Figure } from './figures.ts';

const EVENTS = 10_000;
const OPENINGS = 5;
const FRAMES = 600;
const LAST_NOTICE = 'x'.repeat(20);

const REPORT = '## Findings\n\nThe **retry loop** in `sync.py` never resets.\n\n- One\n- Two\n\n```sh\nnpm test\n```';

/** Appends $2 copies of the session's log to it, with new ids. */
const REPEAT = `
  WITH s AS (UPDATE sessions SET last_seq = last_seq * (1 + $2) WHERE id = $1 RETURNING last_seq / (1 + $2) AS length)
  INSERT INTO events (tenant_id, session_id, seq, id, type, body, processed_at, created_at, size)
  SELECT tenant_id, session_id, place, id || copy, type, jsonb_set(renamed, '{paddock,seq}', to_jsonb(place)), processed_at, created_at, size
  FROM s, events, generate_series(1, $2) AS copy, LATERAL (
    SELECT seq + copy * length AS place, regexp_replace(body::text, '"((sevt|turn)_\\w+)"', '"\\1' || copy || '"', 'g')::jsonb AS renamed
  ) AS made
  WHERE session_id = $1`;

/** Runs one real turn with reasoning, Markdown and commands, and then copies its events. */
async function longSession(stack: Stack, session: TestSession): Promise<void> {
  stack.model.script([thinks('Where is it?'), says('Looking.'), bash('seq 8')], bash('ls -l /'), says(REPORT));
  await session.send('Find the bug.');
  await session.ended();
  await stack.sql(REPEAT, [session.id, Math.ceil(EVENTS / (await session.events()).length) - 1]);
}

/** Scrolls the timeline up by `pixels` in each frame, and returns the times between frames. */
const scroll = (page: Page, pixels: number): Promise<number[]> =>
  page.evaluate(`(async () => {
    const box = document.querySelector('[aria-label=Timeline]');
    const gaps = [];
    for (let last = await new Promise(requestAnimationFrame); gaps.length < ${FRAMES}; ) {
      box.scrollBy(0, -${pixels});
      const now = await new Promise(requestAnimationFrame);
      gaps.push(now - last);
      last = now;
    }
    if (box.scrollTop === 0) throw new Error('The timeline ran out');
    return gaps;
  })()`);

/** The times until a frame shows the session's end, and until one has all its rows to scroll to. */
type Opening = [end: number, whole: number];

/**
 * The page times an opening itself, since Playwright looks only at growing intervals. The log's last page has at most
 * 1,000 rows, so a higher index shows that the rest is there.
 */
const NOTE_THE_END = `
  addEventListener('click', (event) => (window.openedAt = event.timeStamp), true);
  const drawn = (holds) => new Promise((resolve) => new MutationObserver((_, observer) => {
    const box = document.querySelector('[aria-label=Timeline]');
    if (!box?.textContent.includes('${LAST_NOTICE}') || !holds(box)) return;
    observer.disconnect();
    requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - (window.openedAt ?? 0))));
  }).observe(document, { childList: true, subtree: true, attributeFilter: ['data-index'] }));
  window.shown = () => Promise.all([drawn(() => true), drawn((box) => box.querySelector('[data-index]').dataset.index > 1000)]);
  window.opening = shown();`;

async function newPage(browser: Browser, url: string, cookie: string): Promise<Page> {
  const page = await browser.newPage({ baseURL: url, viewport: SIZES.desktop });
  await addCookies(page.context(), url, cookie);
  await page.addInitScript(NOTE_THE_END);
  return page;
}

async function openByLink(page: Page, id: string): Promise<Opening> {
  await page.goto(`/sessions/${id}`, { waitUntil: 'commit' });
  return page.evaluate('opening');
}

async function openFromList(page: Page, id: string): Promise<Opening> {
  await page.getByRole('link', { name: 'All sessions' }).click();
  const link = page.locator(`a[href^="/sessions/${id}?"]`, { hasText: 'Idle' });
  await link.waitFor();
  await page.evaluate('void (window.opening = shown())');
  await link.click();
  return page.evaluate('opening');
}

export async function timelineFigures(stack: Stack): Promise<Figure[]> {
  const tenant = await stack.tenant();
  const session = await tenant.session();
  await longSession(stack, session);
  await appendNotices(stack, session, 1, LAST_NOTICE.length);
  const { url } = stack.gateway;
  const browser = await launchChromium();
  try {
    const { cookie = '' } = (await addMember(tenant, 'viewer')).headers;
    const [fromList, byLink, uncached]: [Opening[], Opening[], Opening[]] = [[], [], []];
    for (let run = 0; run < OPENINGS; run++) {
      const page = await newPage(browser, url, cookie);
      uncached.push(await openByLink(page, session.id));
      byLink.push(await openByLink(page, session.id));
      fromList.push(await openFromList(page, session.id));
      await page.close();
    }
    const figures = Object.entries({
      'Opening a session of 10,000 events from the list': fromList,
      'By its address': byLink,
      'By its address, in a browser with an empty cache': uncached,
    }).flatMap(([label, openings]) => [
      median(
        label,
        openings.map(([end]) => end),
      ),
      median(
        '  Until all its rows are there',
        openings.map(([, whole]) => whole),
      ),
    ]);
    const page = await newPage(browser, url, cookie);
    await openByLink(page, session.id);
    for (const pixels of [20, 100]) {
      const gaps = await scroll(page, pixels);
      figures.push(median(`A frame, scrolling by ${pixels} pixels in each`, gaps));
      figures.push({ label: 'The same, p95', value: percentile(gaps, 0.95), unit: 'ms' });
    }
    return figures;
  } finally {
    await browser.close();
  }
}
