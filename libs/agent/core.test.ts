import { readdirSync, readFileSync } from 'node:fs';

const CORE = ['messages', 'state', 'contracts', 'gate', 'context', 'step', '../../apps/worker/session'];
const FEATURE = /job|monitor|harness|child|delegat|device|custom.?tool|mcp|memory.?store|finding|webhook/i;

test.each(CORE)('the core names no feature in %s', (name) => {
  const folder = new URL(`${name}/`, import.meta.url);
  const sources = readdirSync(folder).filter((file) => !file.endsWith('.test.ts'));
  const lines = sources.flatMap((file) =>
    readFileSync(new URL(file, folder), 'utf8')
      .split('\n')
      .map((line) => `${file}: ${line}`),
  );
  expect(sources).not.toEqual([]);
  expect(lines.filter((line) => FEATURE.test(line))).toEqual([]);
});
