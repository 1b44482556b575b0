import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { jest } from '@jest/globals';
import { scratchDirectory } from '#testing';
import { ServerLog } from './server-log.ts';

let terminal;
beforeEach(() => {
  terminal = jest.spyOn(console, 'error').mockImplementation(() => {});
});
afterEach(() => terminal.mockRestore());

test('the log keeps its newest lines within twice its bound, all as JSON', () => {
  const folder = scratchDirectory();
  const log = new ServerLog(join(folder, 'log'), 1000);
  for (let line = 1; line <= 200; line++) log.record('postgres', `line ${line}`);
  const kept = readdirSync(folder).map((name) => readFileSync(join(folder, name), 'utf8'));
  expect(kept.join('').length).toBeLessThan(2200);
  const entries = kept.flatMap((text) => text.trim().split('\n')).map((line) => JSON.parse(line));
  expect(entries).toContainEqual(expect.objectContaining({ name: 'postgres', msg: 'line 200' }));
});

test('the terminal gets warnings only, once each, and no escape sequence', () => {
  const log = new ServerLog(join(scratchDirectory(), 'log'));
  const warning = JSON.stringify({ level: 'error', msg: 'turn failed', err: { message: '\x1b[2Jgone' } });
  for (const line of ['{"level":"info","msg":"fine"}', '{not json', warning, warning]) log.record('worker', line);
  expect(terminal.mock.calls).toEqual([['worker: turn failed:  [2Jgone']]);
});

test('a log that cannot be written is reported, not thrown', () => {
  new ServerLog(join(scratchDirectory(), 'missing', 'log')).record('worker', 'hello');
  expect(terminal.mock.calls).toEqual([[expect.stringContaining('cannot write to')]]);
});
