// This module holds xterm.js, and is loaded only when somebody opens a terminal.
import '@xterm/xterm/css/xterm.css';
import { FitAddon } from '@xterm/addon-fit';
import { Terminal as Screen } from '@xterm/xterm';
import type { Client, Terminal } from '#client';
import { withStyleNonce } from './content-policy.ts';

/** Shows a new terminal in `element`, which gives it its font and colours. It stays there until `signal` aborts. */
export async function showTerminal(
  api: Client,
  sessionId: string,
  element: HTMLElement,
  signal: AbortSignal,
): Promise<Terminal> {
  const { fontFamily, fontSize, color, backgroundColor } = getComputedStyle(element);
  // The size of a cell is measured once, so the font has to be there first.
  await document.fonts.load(`${fontSize} ${fontFamily}`);
  signal.throwIfAborted();
  const screen = new Screen({
    fontFamily,
    fontSize: Number.parseFloat(fontSize),
    theme: { foreground: color, background: backgroundColor },
    minimumContrastRatio: 4.5,
    scrollback: 5000,
  });
  const fit = new FitAddon();
  screen.loadAddon(fit);
  withStyleNonce(() => screen.open(element));
  fit.fit();
  const sizes = new ResizeObserver(() => element.offsetParent && fit.fit());
  sizes.observe(element);
  signal.addEventListener('abort', () => {
    sizes.disconnect();
    screen.dispose();
  });
  // The shell takes Tab, so the keyboard needs another way out.
  screen.attachCustomKeyEventHandler(({ key, shiftKey }) => !(shiftKey && key === 'Tab'));

  const size = () => ({ columns: screen.cols, rows: screen.rows });
  const onOutput = (bytes: Uint8Array) => new Promise<void>((resolve) => screen.write(bytes, resolve));
  const terminal = await api.openTerminal(sessionId, { ...size(), onOutput });
  if (signal.aborted) terminal.close();
  signal.throwIfAborted();
  signal.addEventListener('abort', () => terminal.close());
  screen.onData((keys) => terminal.write(keys));
  screen.onBinary((bytes) => terminal.write(Uint8Array.from(bytes, (byte) => byte.charCodeAt(0))));
  screen.onResize(() => terminal.resize(size()));
  terminal.resize(size());
  screen.focus();
  return terminal;
}
