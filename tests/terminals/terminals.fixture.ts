import { expect } from '@jest/globals';
import WebSocket from 'ws';
import { createClient } from '#client';
import { eventually, type Http, type TestSession } from '#testing';

/** Opens a terminal with the typed client. Output is acknowledged once `screen.shown` has resolved. */
export async function terminalIn({ id, http }: TestSession, { url, key }: Http = http) {
  const screen = { text: '', shown: Promise.resolve() };
  const decoder = new TextDecoder();
  const onOutput = (bytes: Uint8Array): Promise<void> => {
    screen.text += decoder.decode(bytes, { stream: true });
    return screen.shown;
  };
  const client = createClient({ url, apiKey: key ?? '' });
  const terminal = await client.openTerminal(id, { columns: 200, rows: 30, onOutput, WebSocket });
  let lines = 0;

  /** Types a line, and resolves to what it has printed. */
  async function run(line: string): Promise<string> {
    const mark = ++lines;
    terminal.write(`echo "<$((${mark}))"; ${line}; echo "$((${mark}))>"\r`);
    await eventually(() => screen.text.includes(`${mark}>\r\n`), 15_000).catch(() => undefined);
    expect(screen.text).toContain(`${mark}>\r\n`);
    const printed = screen.text.split(`<${mark}\r\n`)[1]?.split(`${mark}>\r\n`)[0] ?? '';
    return printed.replaceAll('\r\n', '\n').trim();
  }
  return { ...terminal, screen, run };
}
