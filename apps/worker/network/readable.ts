import { once } from 'node:events';
import { TextDecoder } from 'node:util';
import { Worker } from 'node:worker_threads';
import type { SelectorDefinition } from 'html-to-text';
import { FairShare } from '#shares';

const THREAD_MEGABYTES = 256;
const SNIFFED_BYTES = 1024;
const threads = new FairShare(8);

const SELECTORS: SelectorDefinition[] = [
  ...['img', 'svg', 'script', 'style', 'template', 'iframe'].map((selector) => ({ selector, format: 'skip' })),
  ...['h1', 'h2', 'h3', 'h4', 'h5', 'h6'].map((selector) => ({ selector, options: { uppercase: false } })),
  { selector: 'a[href^="#"]', format: 'inline' },
  { selector: 'tr', format: 'block', options: { leadingLineBreaks: 1, trailingLineBreaks: 1 } },
  ...['td', 'th'].map((selector) => ({ selector, format: 'inlineSurround', options: { suffix: ' | ' } })),
];

// A page can make parsing arbitrarily slow, so it runs in a thread, where it cannot delay the renewal of leases.
const THREAD = `
const { parentPort, workerData: { library, selectors, html, url } } = require('node:worker_threads');
const pathRewrite = (link) => (URL.canParse(link, url) ? new URL(link, url).href : link);
selectors.push({ selector: 'a', options: { pathRewrite, hideLinkHrefIfSameAsText: true } });
import(library).then(({ convert }) => {
  parentPort.postMessage(convert(html, { wordwrap: false, limits: { maxDepth: 200 }, selectors }));
});`;

export const mayBeText = (contentType: string): boolean =>
  /^$|^text\/|json|xml($|;)|javascript|yaml|toml|octet-stream/i.test(contentType);

function decoderFor(label = 'utf-8'): TextDecoder {
  try {
    return new TextDecoder(label);
  } catch {
    return new TextDecoder();
  }
}

async function fromHtml(html: string, url: string, signal: AbortSignal): Promise<string> {
  const resourceLimits = { maxOldGenerationSizeMb: THREAD_MEGABYTES };
  const workerData = { library: import.meta.resolve('html-to-text'), selectors: SELECTORS, html, url };
  const thread = new Worker(THREAD, { eval: true, execArgv: [], workerData, resourceLimits }).on(
    'error',
    () => undefined,
  );
  try {
    const [text] = (await once(thread, 'message', { signal })) as [string];
    return text.replaceAll(/\n{3,}/g, '\n\n').trim();
  } finally {
    await thread.terminate();
  }
}

/** Decodes a response, and converts HTML to plain text. Null if the response is binary. */
export async function readable(
  bytes: Buffer,
  source: { contentType: string; url: string },
  signal: AbortSignal,
  tenantId: string,
): Promise<string | null> {
  const { contentType, url } = source;
  const start = bytes.toString('latin1', 0, SNIFFED_BYTES);
  const isHtml = /html/i.test(contentType) || (!contentType && /^\s*<(!doctype html|html)/i.test(start));
  const charset = /charset=["']?([\w-]+)/i.exec(isHtml ? `${contentType} ${start}` : contentType)?.[1];
  const text = decoderFor(charset).decode(bytes);
  if (text.slice(0, SNIFFED_BYTES).includes('\0')) return null;
  return isHtml ? threads.within(tenantId, () => fromHtml(text, url, signal), signal) : text;
}
