// This file and start.js use no syntax newer than Node 12, which Ubuntu 22.04 installs, so that it gets this message.
import { readFileSync } from 'node:fs';

export function checkNode() {
  const { engines } = JSON.parse(readFileSync(new URL('../package.json', import.meta.url), 'utf8'));
  const least = engines.node.replace('>=', '');
  if (process.versions.node.localeCompare(least, 'en', { numeric: true }) >= 0) return;
  console.error(
    `Paddock needs Node ${least} or later, and this is ${process.version}. See https://nodejs.org/en/download`,
  );
  process.exit(1);
}
